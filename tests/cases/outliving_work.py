"""A Starlette server, behind two middlewares that wait on tasks, which idles for IDLE seconds after its requests.

Right answer: /report's time is in `build`, on a pool, and is counted once. Neither the task that /ping leaves behind
nor the lifespan task charges the idle time to a request or to start-up.
"""
import asyncio, time, kit
from concurrent.futures import ThreadPoolExecutor
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.responses import PlainTextResponse
from starlette.routing import Route

IDLE = 1
pool, tasks = ThreadPoolExecutor(2), []

def build():
    kit.burn(0.05)

async def report(request):
    await request.body()  # each middleware cancels a task of its own for this, and carries on
    await asyncio.get_running_loop().run_in_executor(pool, build)
    return PlainTextResponse("ok")

async def keep_alive():
    while True:
        await asyncio.sleep(0.2)

async def wait_for_ever():
    await asyncio.Event().wait()

async def ping(request):
    tasks.extend([asyncio.create_task(keep_alive()), asyncio.create_task(wait_for_ever())])
    return PlainTextResponse("ok")

async def passing(request, call_next):
    if not ready:
        ready.append(time.monotonic())
        print("READY AFTER", ready[0] - began)
    return await call_next(request)

began, ready = time.monotonic(), []
routes = [Route("/report", report), Route("/ping", ping)]
app = Starlette(routes=routes, middleware=[Middleware(BaseHTTPMiddleware, dispatch=passing)] * 2)
kit.serve_asgi(app, ["/ping", *["/report"] * 3], linger=IDLE)
