"""The program of both MySQL drivers: an unbuffered cursor, pages of rows, and MySQL's own ways to write a value."""

import contextlib
import os

import dbapi
from visitor import as_request

STREAMED = "SELECT SLEEP(?), REPEAT(?, ?) FROM item LIMIT ?"
QUERIES = {
    **dbapi.QUERIES,
    "GET /streamed": {(STREAMED, "streamed"): 1},
    "GET /paged": {("SELECT a.id FROM item a, item b LIMIT ?", "paged"): 1},
    "GET /procedure": {("CALL ?", "called"): 1},
    "GET /words": {
        ("INSERT INTO `item` VALUE (...)", "with_words"): 1,
        ("SET ? = ?", "with_words"): 1,
        ("UPDATE item SET name = ? WHERE id = ?", "with_words"): 1,
    },
}
SLOW = {"streamed": 4 * dbapi.NAP}


def check(report):
    assert [row["batches"] for row in report["queries"] if row["route"] == "GET /paged"] == [1]


def streamed(cursor):
    """Each row fills the server's buffer, so the later ones arrive while they are being fetched."""
    cursor.execute("SELECT SLEEP(%s), REPEAT('a', 40000) FROM item LIMIT 4", [dbapi.NAP])  # asks
    return len([cursor.fetchone(), *cursor.fetchmany(1), *cursor.fetchall()])


def paged(cursor):
    cursor.execute(query="SELECT a.id FROM item a, item b LIMIT 100")  # asks
    return len(cursor.fetchall())


def called(cursor, error):
    """The server has no table of procedures, so the call fails."""
    with contextlib.suppress(error):
        cursor.callproc("missing", [dbapi.SECRET])  # asks


def with_words(cursor):
    cursor.execute(f'INSERT INTO `item` VALUE (1, "{dbapi.SECRET}") # {dbapi.SECRET}')  # asks
    cursor.execute(f'SET @token = "{dbapi.SECRET}"')  # asks
    cursor.executemany("UPDATE item SET name = %s WHERE id = %s", [(dbapi.SECRET, 1), (None, 2)])  # asks


def exercise(driver):
    connection = driver.connect(host="127.0.0.1", port=int(os.environ["DATABASE_PORT"]), user="tester", database="shop")
    dbapi.exercise(connection, "%s")
    as_request("/streamed", lambda: streamed(connection.cursor(driver.cursors.SSCursor)))
    as_request("/paged", lambda: paged(connection.cursor()))
    as_request("/words", lambda: with_words(connection.cursor()))
    as_request("/procedure", lambda: called(connection.cursor(), driver.Error))
    connection.close()
