"""An ordinary application, which has costs and no fault: `healthy.py wsgi|asgi ROUNDS`."""

import asyncio
import json
import random
import sqlite3
import sys
import tempfile
import threading
import time

import rig

chance = random.Random(1)
log = tempfile.TemporaryFile("w")  # noqa: SIM115


def summarise():
    rows = [{"id": number, "value": number * 0.5} for number in range(chance.randrange(1000, 3000))]
    return json.dumps(sorted(rows, key=lambda row: -row["value"]))


def render():
    for _ in rig.for_cpu_time(0.012):
        "".join(f"<td>{cell}</td>" for cell in range(200))
    return "ok"


def look_up():
    database = sqlite3.connect(":memory:")
    found = database.execute("select 1 + 1").fetchall()
    database.close()
    print("looked up", file=log, flush=True)
    return str(found)


def delay():
    return chance.uniform(0.01, 0.04)


def keep_statistics():
    while True:
        time.sleep(0.05)
        sum(number * number for number in range(5000))


def wsgi_app():
    import flask

    app = flask.Flask("healthy")
    for work in (summarise, render, look_up):
        app.get(f"/{work.__name__}")(work)
    app.get("/fetch")(lambda: time.sleep(delay()) or "ok")
    return app


def asgi_app():
    from starlette.applications import Starlette
    from starlette.responses import PlainTextResponse
    from starlette.routing import Route

    def on_the_loop(work):
        async def wrapper(request):
            return PlainTextResponse(work())

        return Route(f"/{work.__name__}", wrapper)

    async def fetch(request):
        await asyncio.sleep(delay())
        return PlainTextResponse("ok")

    return Starlette(routes=[*map(on_the_loop, (summarise, render, look_up)), Route("/fetch", fetch)])


threading.Thread(target=keep_statistics, daemon=True).start()
paths = ["/summarise", "/render", "/look_up", "/fetch"] * int(sys.argv[2])
phases = [(1, paths), (4, paths)]
rig.serve_wsgi(wsgi_app(), phases) if sys.argv[1] == "wsgi" else rig.serve_asgi(asgi_app(), phases)
