"""One route for each thing that a sampler could put in the wrong place. A comment marks the line that has the time.

It calls its own ASGI application, and prints each route's seconds by stopwatch.
"""

import asyncio
import dataclasses
import json
import sqlite3
import threading
import time

from tbprof.middleware import ASGIMiddleware

NAMES = [f"name {number}" for number in range(40_000)]
BIG = 7**12_000


def contains():
    return "missing" in NAMES  # contains


def multiply():
    square = BIG * BIG  # multiply
    return square is None


async def operators():
    """Neither function has a safe point after its operator."""
    for _ in range(200):
        contains()
        multiply()


async def fetch(seconds):
    await asyncio.sleep(seconds)  # sleeps


async def rows():
    for _ in range(2):
        await fetch(0.02)  # in a generator
        yield


async def awaits():
    await fetch(0.03)  # first
    await asyncio.create_task(fetch(0.05))
    async for _ in rows():  # iterates
        pass


async def brief_waits():
    for _ in range(600):
        time.sleep(0.00002)  # brief


def held_up(lock):
    lock.acquire(timeout=0.04)  # locked


async def threads():
    lock = threading.Lock()
    lock.acquire()
    await asyncio.to_thread(held_up, lock)


async def statements():
    database = sqlite3.connect(":memory:")
    count_to = "WITH RECURSIVE up(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM up LIMIT ?) SELECT count(*) FROM up"
    for _ in range(25):
        try:
            max(0, len([database.execute(count_to, (5000,))]))  # asks
        finally:
            pass


@dataclasses.dataclass
class Row:
    cells: list


async def generated():
    first, second = Row(list(NAMES)), Row([name + "" for name in map(str.lower, NAMES)])
    for _ in range(100):
        assert first == second


ROUTES = {
    "/operators": operators,
    "/awaits": awaits,
    "/brief_waits": brief_waits,
    "/threads": threads,
    "/statements": statements,
    "/generated": generated,
}


async def application(scope, receive, send):
    await ROUTES[scope["path"]]()
    await send({"type": "http.response.start", "status": 200, "headers": []})
    await send({"type": "http.response.body", "body": b""})


async def ignore(message):
    pass


async def main():
    seconds = {}
    for path in ROUTES:
        began = time.perf_counter()
        await ASGIMiddleware(application)({"type": "http", "method": "GET", "path": path}, None, ignore)
        seconds[path] = time.perf_counter() - began
    print("SECONDS", json.dumps(seconds))


asyncio.run(main())
