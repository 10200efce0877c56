"""Tasks that wait for one of a few things. The arguments and the routes are like those of full_pools.py."""

import asyncio
import contextlib
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from full_pools import CLIENTS, WORK, slow_peer
from rig import serve_asgi
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route


async def async_lock(size):
    guard = asyncio.Lock() if size == 1 else contextlib.nullcontext()

    async def refresh_token():
        async with guard:
            await asyncio.sleep(WORK)  # holds async_lock

    return refresh_token


async def async_semaphore(size):
    slots = asyncio.Semaphore(size)

    async def crawl():
        async with slots:
            await asyncio.sleep(WORK)  # holds async_semaphore

    return crawl


async def run_in_executor(size):
    pool = ThreadPoolExecutor(size)

    def read_file():
        time.sleep(WORK)  # holds run_in_executor

    return lambda: asyncio.get_running_loop().run_in_executor(pool, read_file)


async def anyio(size):
    from anyio import CapacityLimiter, to_thread

    limiter = CapacityLimiter(size)

    def make_report():
        time.sleep(WORK)  # holds anyio

    return lambda: to_thread.run_sync(make_report, limiter=limiter)


async def asgiref(size):
    from asgiref.sync import sync_to_async

    def save_order():
        time.sleep(WORK)  # holds asgiref

    if size == 1:
        return sync_to_async(save_order)
    return sync_to_async(save_order, thread_sensitive=False, executor=ThreadPoolExecutor(size))


async def asyncpg(size):
    from asyncpg import create_pool

    pool = await create_pool(os.environ["POSTGRES"], min_size=size, max_size=size)

    async def call_bank():
        async with pool.acquire():
            await asyncio.sleep(WORK)  # holds asyncpg

    return call_bank


async def async_psycopg(size):
    from psycopg_pool import AsyncConnectionPool

    pool = AsyncConnectionPool(os.environ["POSTGRES"], min_size=size, max_size=size, open=False)
    await pool.open(wait=True)

    async def call_courier():
        async with pool.connection():
            await asyncio.sleep(WORK)  # holds async_psycopg

    return call_courier


async def async_httpx(size):
    from httpx import AsyncClient, Limits

    client, url = AsyncClient(limits=Limits(max_connections=size), verify=False, trust_env=False), slow_peer()

    async def fetch_stock():
        await client.get(url)  # holds async_httpx

    return fetch_stock


KINDS = {
    kind.__name__: kind
    for kind in (async_lock, async_semaphore, run_in_executor, anyio, asgiref, asyncpg, async_psycopg, async_httpx)
}


def route(path, work):
    async def endpoint(request):
        await work()
        return Response()

    return Route(path, endpoint)


if __name__ == "__main__":
    wanted = [(f"/{kind}{name}", name, size) for name in sys.argv[1:] for kind, size in (("", 1), ("mended-", CLIENTS))]

    @contextlib.asynccontextmanager
    async def lifespan(app):
        app.routes.extend([route(path, await KINDS[name](size)) for path, name, size in wanted])
        yield

    app = Starlette(routes=[route("/ready", lambda: asyncio.sleep(0))], lifespan=lifespan)
    serve_asgi(app, [(1, ["/ready"]), *[(CLIENTS, [path] * 2 * CLIENTS) for path, *_ in wanted]])
