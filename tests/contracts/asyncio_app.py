"""A sampler finds the route of a task, of a pool's job, and of a kind of thread that has ended in time once."""

import asyncio
import threading

from kit import burn

UNITS, WORK = {"GET /job": 2}, {}
MOVED = ("asyncio", "_run")
MODES = ["sample"]


def in_task():
    burn(0.15)


def in_pool():
    burn(0.15)


def in_thread():
    burn(0.15)


async def task():
    in_task()


async def app(scope, receive, send):
    await asyncio.create_task(task())
    await asyncio.to_thread(in_pool)
    thread = threading.Thread(target=in_thread)
    thread.start()
    thread.join()
    print("served")


def check(run):
    assert {row["name"] for row in run.report("--route=/job")["functions"]} >= {"in_task", "in_pool", "in_thread"}


if __name__ == "__main__":
    from tbprof.middleware import ASGIMiddleware

    for _ in range(2):
        asyncio.run(ASGIMiddleware(app)({"type": "http", "method": "GET", "path": "/job"}, None, None))
