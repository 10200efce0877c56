"""A WSGI application with every kind of body, for the contracts of servers. No framework's hook helps with it."""

import gc
import os
import time
import weakref
from wsgiref.util import FileWrapper

from visitor import ask, column

PATHS = ["/list/1", "/list/2", "/three", "/nothing", "/generator", "/object", "/file", "HEAD /three"]
UNITS = {"GET /list/<id>": 2, "HEAD /three": 1, "GET /left": 1} | {f"GET {path}": 1 for path in PATHS[2:-1]}
WORK = {"GET /list/<id>": 2, "GET /generator": 3, "GET /object": 2}
SIZES = {"GET /list/<id>": 22, "GET /three": 12, "HEAD /three": 0, "GET /generator": 4, "GET /object": 6}

closed, bodies = [], []


def work():
    pass


class Body:
    def __init__(self, start_response):
        self.start_response = start_response

    def __iter__(self):
        work()
        yield b"object"

    def close(self):
        closed.append(True)


def generate(start_response):
    start_response("200 OK", [("Content-Type", "text/plain")])
    for chunk in (b"ab", b"cd"):
        work()
        yield chunk


def watched(body):
    bodies.append(weakref.ref(body))
    return body


def left():
    """Only reference counts may free the bodies. The server's other threads may not be done with them yet."""
    for _ in range(500):
        if closed and not any(body() for body in bodies):
            break
        time.sleep(0.01)
    return f"closed {len(closed)}, alive {sum(body() is not None for body in bodies)}".encode()


def app(environ, start_response):
    gc.disable()
    work()
    path = environ["PATH_INFO"]
    if path == "/generator":
        return watched(generate(start_response))
    start_response("200 OK", [("Content-Type", "text/plain")])
    if path == "/object":
        return watched(Body(start_response))
    if path == "/file":
        return environ.get("wsgi.file_wrapper", FileWrapper)(open(__file__, "rb"))
    if path == "/left":
        return [left()]
    return {"/three": [b"aaaa", b"bbbb", b"cccc"], "/nothing": []}.get(path, [b"hello world"])


def visit(url):
    return ask(url, *PATHS, "/left")


def check(run):
    assert column(run, "bytes").items() >= (SIZES | {"GET /file": os.path.getsize(__file__)}).items()
    assert not any(column(run, "errors").values())
