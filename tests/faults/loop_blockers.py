"""Calls that hold the event loop. Look-alikes await, or hand the same call to a thread."""

import asyncio
import threading
import time

import rig
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Route

lock = threading.Lock()
tasks = []


def write_csv():
    time.sleep(0.2)


def score():
    assert -1 not in rig.NUMBERS


def rank():
    assert -1 not in rig.NUMBERS


def tidy():
    assert -1 not in rig.NUMBERS


def crunch():
    for _ in rig.for_cpu_time(0.15):
        score()
        rank()
        tidy()


def look_up():
    time.sleep(0.03)


def take_turn():
    with lock:
        pass


def refresh():
    time.sleep(0.15)


async def keep_fresh():
    for _ in range(2):
        await asyncio.sleep(0.05)
        with rig.stopwatch("refresh"):
            refresh()


async def export():
    with rig.stopwatch("export"):
        write_csv()


async def compute():
    with rig.stopwatch("compute"):
        crunch()


async def brief():
    with rig.stopwatch("brief"):
        look_up()


def gather_facts():
    look_up()
    first_fact()
    second_fact()


def first_fact():
    time.sleep(0.03)


def second_fact():
    time.sleep(0.03)


async def several():
    with rig.stopwatch("several"):
        gather_facts()


async def locked():
    lock.acquire()
    threading.Timer(0.25, lock.release).start()
    with rig.stopwatch("locked"):
        take_turn()


async def start():
    tasks.append(asyncio.ensure_future(keep_fresh()))


async def status():
    await asyncio.sleep(0.05)


async def awaits():
    await asyncio.sleep(0.2)


async def handed_off():
    await asyncio.to_thread(write_csv)


async def yields():
    for _ in range(50):
        for _ in rig.for_cpu_time(0.003):
            score()
        await asyncio.sleep(0)


def private_loop(request):
    asyncio.run(own_loop())
    return PlainTextResponse("ok")


async def own_loop():
    write_csv()


def route(work):
    async def wrapper(request):
        await work()
        return PlainTextResponse("ok")

    return Route(f"/{work.__name__}", wrapper)


works = (export, compute, brief, several, locked, start, status, awaits, handed_off, yields)
app = Starlette(routes=[*map(route, works), Route("/private_loop", private_loop)])
rig.serve_asgi(
    app,
    [
        (1, ["/status"] * 8),
        (3, ["/status", "/status", "/export"] * 2),
        (1, ["/compute"] * 2 + ["/brief"] * 6 + ["/several", "/locked"] * 3),
        (2, ["/awaits", "/handed_off"]),
        (1, ["/yields", "/private_loop"]),
        (1, ["/start", *["/status"] * 6]),
    ],
)
