"""Requests that hang behind a middleware, which runs each handler in another task."""

import asyncio
import threading

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.responses import PlainTextResponse, StreamingResponse
from starlette.routing import Route

released = threading.Event()


async def pass_on(request, call_next):
    return await call_next(request)


async def wait_for_stock():
    while not released.is_set():
        await asyncio.sleep(0.1)  # awaits here


async def awaiting(request):
    await wait_for_stock()
    return PlainTextResponse("done")


def in_the_pool(request):
    released.wait()  # blocks here
    return PlainTextResponse("done")


async def events(request):
    async def body():
        yield "data: hello\n\n"
        await wait_for_stock()

    return StreamingResponse(body(), media_type="text/event-stream")


async def release(request):
    released.set()
    return PlainTextResponse("done")


routes = [Route(f"/{handler.__name__}", handler) for handler in (awaiting, in_the_pool, events, release)]
app = Starlette(routes=routes, middleware=[Middleware(BaseHTTPMiddleware, dispatch=pass_on)])
