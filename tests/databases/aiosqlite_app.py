"""aiosqlite: two requests share a connection, and so its thread."""

import asyncio
import time

import dbapi
from visitor import as_request

QUERIES = {
    "GET /first": {("SELECT ?", "first"): 1},
    "GET /second": {("SELECT nap() UNION ALL SELECT nap()", "second"): 2},
}
SLOW = {"second": 4 * dbapi.NAP}
MOVED = ("aiosqlite", "_execute")


def check(report):
    """The task awaits the statement while the thread runs it, and that is one cause."""
    waits = [row for row in report["findings"] if row["route"] == "GET /second" and "database" in row["text"]]
    assert [(row["function"], row["statement"]) for row in waits] == [("second", "SELECT nap() UNION ALL SELECT nap()")]
    assert waits[0]["seconds"] > SLOW["second"] / 2  # the naps are in it, though they ran on the thread


async def connect():
    connection = await aiosqlite.connect(":memory:")
    await connection.create_function("nap", 0, lambda: time.sleep(dbapi.NAP))
    return connection


async def first():
    global connection
    connection = await connect()
    return await connection.execute_fetchall("SELECT ?", (dbapi.SECRET,))  # asks


async def second():
    rows = []
    for _ in range(2):
        async with connection.execute("SELECT nap() UNION ALL SELECT nap()") as cursor:  # asks
            rows += [row async for row in cursor]
    return rows


if __name__ == "__main__":
    import aiosqlite

    loop = asyncio.new_event_loop()
    as_request("/first", lambda: loop.run_until_complete(first()))
    as_request("/second", lambda: loop.run_until_complete(second()))
    loop.run_until_complete(connection.close())
