"""psycopg2: a cursor on the server, a cursor's subclass, and composed statements."""

import dbapi
from visitor import as_request

QUERIES = {
    **dbapi.QUERIES,
    "GET /named": {("SELECT pg_sleep(?) FROM item LIMIT ?", "on_the_server"): 1},
    "GET /composed": {('SELECT "id" FROM item WHERE name = ?', "composed"): 1},
    "GET /values": {("INSERT INTO item VALUES (...)", "as_values"): 1},
}
SLOW = {"on_the_server": 4 * dbapi.NAP}
MOVED = ("psycopg2.extensions", "class cursor(cursor): pass")


def on_the_server(connection):
    with connection, connection.cursor("named") as cursor:
        cursor.execute("SELECT pg_sleep(%s) FROM item LIMIT 4", [dbapi.NAP])  # asks
        return list(cursor)


def composed(connection):
    cursor = connection.cursor(cursor_factory=extras.RealDictCursor)
    statement = sql.SQL("SELECT {} FROM item WHERE name = %s").format(sql.Identifier("id"))
    cursor.execute(statement, [dbapi.SECRET + "'"])  # asks
    return cursor.fetchall()


def as_values(connection):
    extras.execute_values(connection.cursor(), "INSERT INTO item VALUES %s", [(1, dbapi.SECRET)] * 50)  # asks


if __name__ == "__main__":
    import psycopg2
    from psycopg2 import extras, sql

    connection = psycopg2.connect(dbapi.postgres())
    connection.autocommit = True
    dbapi.exercise(connection, "%s")
    as_request("/composed", lambda: composed(connection))
    as_request("/values", lambda: as_values(connection))
    connection.autocommit = False
    as_request("/named", lambda: on_the_server(connection))
