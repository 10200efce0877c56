"""psycopg 3: a cursor on the server, composed statements, and async ones that overlap or fail."""

import asyncio
import inspect
import traceback

import dbapi
from visitor import as_request

QUERIES = {
    **dbapi.QUERIES,
    "GET /named": {("SELECT pg_sleep(?) FROM item LIMIT ?", "on_the_server"): 1},
    "GET /composed": {('SELECT "id" FROM item WHERE name = ?', "composed"): 1},
    "GET /async": {("SELECT pg_sleep(?)", "napping"): 2, ("SELECT ? / ?", "failing"): 1},
}
SLOW = {"on_the_server": 4 * dbapi.NAP, "napping": 2 * dbapi.NAP}
MOVED = ("psycopg", "AsyncServerCursor")


def on_the_server(connection):
    with connection.transaction(), connection.cursor("named") as cursor:
        cursor.execute("SELECT pg_sleep(%s) FROM item LIMIT 4", [dbapi.NAP])  # asks
        return list(cursor)


def composed(connection):
    statement = sql.SQL("SELECT {} FROM item WHERE name = {}").format(sql.Identifier("id"), dbapi.SECRET + "\\'")
    return connection.execute(query=statement).fetchall()  # asks


async def napping():
    async with await psycopg.AsyncConnection.connect(dbapi.postgres()) as connection:
        return [row async for row in await connection.execute("SELECT pg_sleep(%s)", [dbapi.NAP])]  # asks


async def failing():
    async with await psycopg.AsyncConnection.connect(dbapi.postgres(), autocommit=True) as connection:
        try:
            await connection.execute("SELECT 1 / 0")  # asks
        except psycopg.Error:
            return traceback.format_exc()


async def together():
    """Beside a task of tiny calls, whose cost of tracing must not come off the others' waits."""
    answers = asyncio.gather(napping(), napping(), failing())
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
    as_request("/async", lambda: asyncio.run(together()))
    print(inspect.iscoroutinefunction(psycopg.AsyncCursor.execute), inspect.signature(psycopg.Cursor.execute))
