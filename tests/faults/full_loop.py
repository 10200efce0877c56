"""An event loop that is late for three reasons, each with a mended twin. The argument is asyncio or uvloop."""

import asyncio
import copy
import sys
import time

from rig import serve_asgi
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

ROWS = [{"cells": list(range(20))} for _ in range(40_000)]


async def score():
    sum(range(400_000))  # fills the loop


async def rank(request):
    """No step is long, but there are many."""
    for _ in range(8):
        await score()
        await asyncio.sleep(0)
    return Response()


async def rank_cached(request):
    await asyncio.sleep(0.04)
    return Response()


async def lookup(request):
    """It awaits things that are ready at once."""
    for _ in range(5):
        await asyncio.sleep(0.001)
    return Response()


def flush(done):
    time.sleep(0.15)  # blocks in a callback
    done.set()


async def later(request):
    done = asyncio.Event()
    asyncio.get_running_loop().call_later(0.001, flush, done)
    await done.wait()
    return Response()


async def later_in_thread(request):
    await asyncio.to_thread(time.sleep, 0.15)
    return Response()


async def snapshot(request):
    copy.deepcopy(ROWS)  # blocks in a library
    return Response()


if __name__ == "__main__":
    routes = [
        Route(f"/{view.__name__}", view) for view in (rank, rank_cached, lookup, later, later_in_thread, snapshot)
    ]
    phases = [
        (1, ["/lookup"]),
        (8, ["/rank", "/rank", "/lookup"] * 10),
        (2, ["/later", "/lookup"] * 3),
        (2, ["/snapshot", "/lookup"] * 3),
    ]
    mended = [(1, ["/lookup"]), (8, ["/rank_cached", "/rank_cached", "/lookup"] * 10), (2, ["/later_in_thread"] * 3)]
    serve_asgi(Starlette(routes=routes), mended if "mended" in sys.argv else phases, loop=sys.argv[1])
