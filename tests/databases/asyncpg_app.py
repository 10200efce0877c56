"""asyncpg, through a pool, and with many rows at once."""

import asyncio
import io
import traceback

import dbapi
from visitor import as_request

QUERIES = {
    "GET /pool": {("SELECT ?::text", "work"): 3, ("SELECT pg_sleep(?)", "work"): 1, ("SELECT ? / ?", "work"): 1},
    "GET /bulk": {
        ("BEGIN", "in_bulk"): 1,
        ("CREATE TEMP TABLE bulk (? ?)", "in_bulk"): 1,
        ("INSERT INTO bulk VALUES (...) RETURNING name", "in_bulk"): 1,
        ('COPY "bulk" FROM STDIN', "in_bulk"): 2,
        ('COPY "bulk" TO STDOUT', "in_bulk"): 1,
        ("COPY (SELECT name FROM bulk WHERE name = ? ) TO STDOUT", "in_bulk"): 1,
        ("COMMIT", "in_bulk"): 1,
    },
    "GET /prepared": {
        ("SELECT ?::int", "prepared"): 4,
        ("BEGIN", "with_cursors"): 1,
        ("SELECT pg_sleep(?) FROM generate_series(?, ?)", "with_cursors"): 2,
        ("COMMIT", "with_cursors"): 1,
    },
}
SLOW = {"with_cursors": 4 * dbapi.NAP}
IGNORED = "advisory_unlock"  # how the pool resets a connection
MOVED = ("asyncpg", "_bind_exec")


async def work():
    async with asyncpg.create_pool(dbapi.postgres(), min_size=1) as pool:
        answers = [await pool.fetch("SELECT $1::text", dbapi.SECRET) for _ in range(3)]  # asks
        await pool.execute(f"SELECT pg_sleep({dbapi.NAP})")  # asks
        try:
            await pool.fetchrow("SELECT 1 / 0")  # asks
        except asyncpg.PostgresError:
            return answers, [frame.name for frame in traceback.extract_tb(sys.exc_info()[2])]


async def in_bulk():
    connection, file = await asyncpg.connect(dbapi.postgres()), io.BytesIO()
    rows = [(dbapi.SECRET,)] * 3
    async with connection.transaction():  # asks
        await connection.execute("CREATE TEMP TABLE bulk (name text)")  # asks
        await connection.fetchmany("INSERT INTO bulk VALUES ($1) RETURNING name", rows)  # asks
        await connection.copy_records_to_table("bulk", records=rows)  # asks
        await connection.copy_to_table(table_name="bulk", source=io.BytesIO(b"a\n"))  # asks
        await connection.copy_from_table("bulk", output=file)  # asks
        await connection.copy_from_query("SELECT name FROM bulk WHERE name = $1", dbapi.SECRET, output=file)  # asks
    await connection.close()
    return file.getvalue()


async def with_cursors(connection):
    statement, rows = f"SELECT pg_sleep({dbapi.NAP}) FROM generate_series(1, 4)", 0
    async with connection.transaction():  # asks
        async for _ in connection.cursor(statement, prefetch=1):  # asks
            rows += 1
        return rows + len(await (await connection.cursor(statement)).fetch(4))  # asks


async def prepared():
    connection = await asyncpg.connect(dbapi.postgres())
    statement = await connection.prepare("SELECT $1::int")
    answers = [await statement.fetchval(1), await statement.fetchrow(2), await statement.fetch(3)]  # asks
    await statement.executemany([(4,), (5,)])  # asks
    answers.append(await with_cursors(connection))
    await connection.close()
    return answers


if __name__ == "__main__":
    import sys

    import asyncpg

    as_request("/pool", lambda: asyncio.run(work()))
    as_request("/bulk", lambda: asyncio.run(in_bulk()))
    as_request("/prepared", lambda: asyncio.run(prepared()))
