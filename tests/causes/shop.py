"""A route for each plain cause of slowness. A comment marks the line that its finding must point at."""

import concurrent.futures
import functools
import socket
import sqlite3
import subprocess
import sys
import threading
from time import sleep, thread_time
from wsgiref.simple_server import WSGIRequestHandler, make_server

WAIT = 0.15
CLIENT = """
import http.client, sys
for path in sys.argv[2:]:
    connection = http.client.HTTPConnection("127.0.0.1", int(sys.argv[1]), timeout=60)
    connection.request("GET", path)
    connection.getresponse().read()
"""
pool = concurrent.futures.ThreadPoolExecutor(1)


def burn(seconds):
    end = thread_time() + seconds
    while thread_time() < end:
        for _ in range(20_000):
            pass


def logged(function):
    @functools.wraps(function)
    def wrapper():
        return function()

    return wrapper


@logged
def query():
    burn(0.16)


@logged
def chart():
    query()


@logged
def banner():
    burn(0.04)


def wrapped():
    chart()
    banner()


def walk(depth):
    return visit(depth - 1) if depth else burn(0.12)


def visit(depth):
    return walk(depth)


def recursive():
    walk(40)


def pooled():
    pool.submit(burn, 0.12).result()


def sleeping():
    sleep(WAIT)  # a sleep


def reading():
    ours, theirs = socket.socketpair()
    with ours, theirs:
        threading.Timer(WAIT, theirs.send, [b"."]).start()
        ours.recv(1)  # a socket


def locking():
    lock = threading.Lock()
    lock.acquire()
    threading.Timer(WAIT, lock.release).start()
    lock.acquire()  # a lock


def spawning():
    child = subprocess.Popen(["sleep", str(WAIT)])
    child.wait()  # a child process


def querying():
    count = "with recursive n(i) as (select 1 union all select i + 1 from n where i < 500000) select count(*) from n"
    database = sqlite3.connect(":memory:")
    database.execute(count)  # a database
    database.close()


ROUTES = {
    f"/{view.__name__}": view for view in (wrapped, recursive, pooled, sleeping, reading, locking, spawning, querying)
}


def app(environ, start_response):
    ROUTES[environ["PATH_INFO"]]()
    start_response("200 OK", [])
    return [b"ok"]


class Quiet(WSGIRequestHandler):
    log_message = staticmethod(lambda *_: None)


with make_server("127.0.0.1", 0, app, handler_class=Quiet) as server:
    # A route may be given by its place, as a recording keeps a small number where it masks a path.
    paths = [list(ROUTES)[int(word)] if word.isdecimal() else word for word in sys.argv[1:]] or list(ROUTES)
    with subprocess.Popen([sys.executable, "-I", "-c", CLIENT, str(server.server_port), *paths]):
        for _ in paths:
            server.handle_request()
