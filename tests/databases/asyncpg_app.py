"""asyncpg, through a pool."""

import asyncio
import traceback

import dbapi
from visitor import as_request

QUERIES = {
    "GET /pool": {("SELECT ?::text", "work"): 3, ("SELECT pg_sleep(?)", "work"): 1, ("SELECT ? / ?", "work"): 1},
}
IGNORED = "advisory_unlock"  # how the pool resets a connection
MOVED = ("asyncpg", "fetchval")


async def work():
    async with asyncpg.create_pool(dbapi.postgres(), min_size=1) as pool:
        answers = [await pool.fetch("SELECT $1::text", dbapi.SECRET) for _ in range(3)]  # asks
        await pool.execute(f"SELECT pg_sleep({dbapi.NAP})")  # asks
        try:
            await pool.fetchrow("SELECT 1 / 0")  # asks
        except asyncpg.PostgresError:
            return answers, [frame.name for frame in traceback.extract_tb(sys.exc_info()[2])]


if __name__ == "__main__":
    import sys

    import asyncpg

    as_request("/pool", lambda: asyncio.run(work()))
