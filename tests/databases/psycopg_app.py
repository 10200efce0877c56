"""psycopg 3: a cursor on the server, composed statements, copies, and async ones that overlap or fail."""

import asyncio
import contextlib
import inspect
import traceback

import dbapi
from visitor import as_request

QUERIES = {
    **dbapi.QUERIES,
    "GET /named": {("SELECT pg_sleep(?) FROM item LIMIT ?", "on_the_server"): 1, ("COMMIT", "on_the_server"): 1},
    "GET /composed": {('SELECT "id" FROM item WHERE name = ?', "composed"): 1},
    "GET /async": {
        ("SELECT pg_sleep(?)", "napping"): 2,
        ("COMMIT", "committed"): 1,
        ("SELECT ? / ?", "failing"): 1,
        ("COPY (SELECT pg_sleep(?)) TO STDOUT", "copied_out"): 1,
    },
    "GET /copy": {("COPY item FROM STDIN", "copied_in"): 1, ("COPY ? FROM STDIN", "copied_wrongly"): 1},
    "GET /stream": {("SELECT pg_sleep(?) FROM item LIMIT ?", "streamed"): 1, ("SELECT ?", "streamed"): 1},
    "GET /pipeline": {("SELECT ?", "in_a_pipeline"): 1},
}
SLOW = {"streamed": 4 * dbapi.NAP, "on_the_server": 4 * dbapi.NAP, "napping": 2 * dbapi.NAP, "copied_out": dbapi.NAP}
MOVED = ("psycopg", "AsyncServerCursor")


def on_the_server(connection):
    with connection.transaction(), connection.cursor("named") as cursor:  # asks
        cursor.execute("SELECT pg_sleep(%s) FROM item LIMIT 4", [dbapi.NAP])  # asks
        return list(cursor)


def composed(connection):
    statement = sql.SQL("SELECT {} FROM item WHERE name = {}").format(sql.Identifier("id"), dbapi.SECRET + "\\'")
    return connection.execute(query=statement).fetchall()  # asks


def streamed(cursor):
    with contextlib.suppress(psycopg.Error):
        list(cursor.stream(f"SELECT {dbapi.SECRET}"))  # asks
    return list(cursor.stream("SELECT pg_sleep(%s) FROM item LIMIT 4", [dbapi.NAP]))  # asks


def in_a_pipeline(connection):
    with contextlib.suppress(psycopg.Error), connection.pipeline():
        connection.execute(f"SELECT {dbapi.SECRET}")  # asks


def copied_in(connection):
    with connection.cursor().copy("COPY item FROM STDIN") as copy:  # asks
        copy.write_row((1, dbapi.SECRET))


def copied_wrongly(connection):
    try:
        with connection.cursor().copy(f"COPY {dbapi.SECRET} FROM STDIN"):  # asks
            pass
    except psycopg.Error:
        return traceback.format_exc()


@contextlib.asynccontextmanager
async def connected():
    """Unlike the connection's own block, this does not commit."""
    connection = await psycopg.AsyncConnection.connect(dbapi.postgres())
    yield connection
    await connection.close()


async def copied_out():
    statement = f"COPY (SELECT pg_sleep({dbapi.NAP})) TO STDOUT"
    async with connected() as connection, connection.cursor().copy(statement) as copy:  # asks
        return [bytes(data) async for data in copy]


async def committed():
    async with await psycopg.AsyncConnection.connect(dbapi.postgres()):  # asks
        pass


async def napping():
    async with connected() as connection:
        return [row async for row in await connection.execute("SELECT pg_sleep(%s)", [dbapi.NAP])]  # asks


async def failing():
    async with connected() as connection:
        try:
            await connection.execute("SELECT 1 / 0")  # asks
        except psycopg.Error:
            return traceback.format_exc()


async def together():
    """Beside a task of tiny calls, whose cost of tracing must not come off the others' waits."""
    answers = asyncio.gather(napping(), napping(), failing(), copied_out(), committed())
    while not answers.done():
        for number in range(1000):
            abs(number)
        await asyncio.sleep(0)
    return answers.result()


if __name__ == "__main__":
    import psycopg
    from psycopg import sql

    connection = psycopg.connect(dbapi.postgres(), autocommit=True)
    dbapi.exercise(connection, "%s")
    as_request("/named", lambda: on_the_server(connection))
    as_request("/composed", lambda: composed(connection))
    as_request("/copy", lambda: (copied_in(connection), copied_wrongly(connection)))
    as_request("/stream", lambda: streamed(connection.cursor()))
    as_request("/pipeline", lambda: in_a_pipeline(connection))
    as_request("/async", lambda: asyncio.run(together()))
    print(inspect.iscoroutinefunction(psycopg.AsyncCursor.execute), inspect.signature(psycopg.Cursor.execute))
