"""What the programs of the drivers have in common. No recording may hold the word in SECRET."""

import gc
import os
import traceback
import weakref

from visitor import as_request

SECRET = "hush" + "hush"
ROWS = 25
NAP = 0.02

# For each route: each statement, the function that asks, and how often. The line that asks ends in "# asks".
QUERIES = {
    "GET /each": {("SELECT name FROM item WHERE id = ?", "one_by_one"): ROWS},
    "GET /inline": {("SELECT id FROM item WHERE name = ? AND id IN (...)", "with_literals"): 3},
    "GET /many": {("INSERT INTO item VALUES (...)", "all_at_once"): 1},
    "GET /wrong": {("SELECT ? FROM ? WHERE ? = ...", "mistaken"): 1},
    "GET /commit": {("COMMIT", "ended"): 2, ("ROLLBACK", "ended"): 1},
    "GET /dropped": {("SELECT id FROM item", "dropped"): 1},
}


def postgres():
    return f"postgresql://tester@127.0.0.1:{os.environ['DATABASE_PORT']}/postgres"


def all_at_once(cursor, mark):
    rows = [(number, f"{SECRET}{number}") for number in range(ROWS)]
    cursor.executemany(f"INSERT INTO item VALUES ({mark}, {mark})", rows)  # asks


def one_by_one(cursor, mark):
    names = []
    for number in range(ROWS):
        cursor.execute(f"SELECT name FROM item WHERE id = {mark}", (number,))  # asks
        names.append(cursor.fetchone())
    return names


def rows_of(cursor, sql):
    cursor.execute(sql)
    return cursor.fetchall()


def with_literals(cursor):
    texts = (
        f"SELECT id FROM item WHERE name = '{SECRET}{n}' AND id IN ({n}{', 77' * n}) -- {SECRET}" for n in (1, 2, 3)
    )
    return [rows_of(cursor, text) for text in texts]  # asks


def mistaken(cursor):
    try:
        cursor.execute(f"SELECT missing FROM item WHERE name = '{SECRET}'")  # asks
    except Exception as error:
        return "".join(traceback.format_exception(error))


def ended(connection, begin):
    for end in (connection.commit, connection.commit, connection.rollback):
        begin()
        end()  # asks


def dropped(connection):
    gc.disable()
    cursor = connection.cursor()
    cursor.execute("SELECT id FROM item")  # asks
    cursor.fetchmany(2)
    watcher = weakref.ref(cursor)
    del cursor
    gc.enable()
    return watcher() is None


def exercise(connection, mark, weakly=True, begin=lambda: None):
    """`weakly`: its cursors can have weak references. `begin` starts a transaction, if a commit needs one."""
    cursor = connection.cursor()
    print(type(connection), type(cursor))
    cursor.execute("DROP TABLE IF EXISTS item")
    cursor.execute("CREATE TABLE item (id integer, name text)")
    as_request("/many", lambda: all_at_once(cursor, mark))
    as_request("/each", lambda: one_by_one(cursor, mark))
    as_request("/inline", lambda: with_literals(cursor))
    as_request("/wrong", lambda: mistaken(cursor))
    as_request("/commit", lambda: ended(connection, begin))
    if weakly:
        as_request("/dropped", lambda: dropped(connection))
