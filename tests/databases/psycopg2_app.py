"""psycopg2: a cursor on the server, a cursor's subclass, composed statements, batches and copies."""

import io

import dbapi
from visitor import as_request

QUERIES = {
    **dbapi.QUERIES,
    "GET /named": {("SELECT pg_sleep(?) FROM item LIMIT ?", "on_the_server"): 1, ("COMMIT", "on_the_server"): 1},
    "GET /composed": {('SELECT "id" FROM item WHERE name = ?', "composed"): 1},
    "GET /values": {("INSERT INTO item VALUES (...)", "as_values"): 1},
    "GET /batch": {("UPDATE item SET name = ? WHERE id = ?", "in_pages"): 21},
    "GET /procedure": {("SELECT * FROM upper(?)", "called"): 1},
    "GET /async": {("SELECT ?", "only_sent"): 1},
    "GET /copy": {
        ('COPY "item" FROM stdin WITH ? AS ? ? AS ?', "copied"): 1,
        ('COPY "item" TO stdout WITH ? AS ? ? AS ?', "copied"): 1,
    },
}
SLOW = {"on_the_server": 4 * dbapi.NAP}
MOVED = ("psycopg2.extensions", "class cursor(cursor): pass")


def check(report):
    assert "GET /batch" not in [row["route"] for row in report["findings"] if row["kind"] == "repeated-query"]
    assert [row["batches"] for row in report["queries"] if row["route"] == "GET /batch"] == [21]


def in_pages(connection):
    rows = [(dbapi.SECRET if number % 3 else None, -number) for number in range(103)]
    extras.execute_batch(connection.cursor(), "UPDATE item SET name = %s WHERE id = %s", rows, page_size=5)  # asks


def called(cursor):
    cursor.callproc("upper", [dbapi.SECRET])  # asks
    return cursor.fetchall()


def only_sent():
    connection = psycopg2.connect(dbapi.postgres(), async_=True)
    extras.wait_select(connection)
    connection.cursor().execute(f"SELECT {dbapi.SECRET}")  # asks
    connection.close()


def copied(connection):
    cursor, file = connection.cursor(), io.StringIO()
    cursor.copy_from(io.StringIO(f"1\t{dbapi.SECRET}\n"), "item")  # asks
    cursor.copy_to(file=file, table="item")  # asks
    return len(file.getvalue())


def on_the_server(connection):
    with connection, connection.cursor("named") as cursor:  # asks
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
    as_request("/batch", lambda: in_pages(connection))
    as_request("/copy", lambda: copied(connection))
    as_request("/procedure", lambda: called(connection.cursor()))
    as_request("/async", only_sent)
    connection.autocommit = False
    as_request("/named", lambda: on_the_server(connection))
