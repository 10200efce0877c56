"""A shop with a query in a loop, as a WSGI and an ASGI application. Its connection is older than any profiler."""

import os
import sqlite3
import threading
import time

import flask
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Route

ITEMS = 30
database, one_at_a_time = sqlite3.connect(":memory:", check_same_thread=False), threading.Lock()


def prices():
    with one_at_a_time:
        return [database.execute("select ? * 2", (item,)).fetchone() for item in range(ITEMS)]


def ask_warehouse():
    time.sleep(0.05)  # waits


def cart(name):
    prices()
    ask_warehouse()
    return str(os.getpid())


wsgi = flask.Flask("shop")
wsgi.get("/cart/<name>")(cart)
wsgi.get("/ready", endpoint="ready")(lambda: str(os.getpid()))
asgi = Starlette(
    routes=[
        Route("/cart/{name}", lambda request: PlainTextResponse(cart(request.path_params["name"]))),
        Route("/ready", lambda request: PlainTextResponse(str(os.getpid()))),
    ]
)
