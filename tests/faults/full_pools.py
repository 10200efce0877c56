"""Threads that wait for one of a few things. Arguments: names from KINDS.

Each kind has two routes. /NAME has too few of the thing, and holds it on the line that ends in "# holds NAME".
/mended-NAME does the same work with enough of them, or outside the lock.
"""

import contextlib
import logging
import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import flask
from rig import serve_wsgi

CLIENTS, WORK = 6, 0.04


def lock(size):
    guard = threading.Lock() if size == 1 else contextlib.nullcontext()

    def refresh_cache():
        with guard:
            time.sleep(WORK)  # holds lock

    return refresh_cache


def rlock(size):
    guard = threading.RLock() if size == 1 else contextlib.nullcontext()

    def load_model():
        with guard, guard:
            time.sleep(WORK)  # holds rlock

    return load_model


def log_handler(size):
    class Shipper(logging.Handler):
        def emit(self, record):
            time.sleep(WORK)

    shared = Shipper()

    def audit():
        (shared if size == 1 else Shipper()).handle(logging.makeLogRecord({}))  # holds log_handler

    return audit


def semaphore(size):
    slots = threading.BoundedSemaphore(size)

    def render():
        with slots:
            time.sleep(WORK)  # holds semaphore

    return render


def executor(size):
    pool = ThreadPoolExecutor(size)

    def resize():
        time.sleep(WORK)  # holds executor

    return lambda: pool.submit(resize).result()


def sqlalchemy(size):
    from sqlalchemy import create_engine

    engine = create_engine("sqlite:///shop.db", pool_size=size, max_overflow=0)

    def charge_card():
        with engine.connect():
            time.sleep(WORK)  # holds sqlalchemy

    return charge_card


def psycopg(size):
    from psycopg_pool import ConnectionPool

    pool = ConnectionPool(os.environ["POSTGRES"], min_size=size, max_size=size, open=True)
    pool.wait()

    def send_mail():
        with pool.connection():
            time.sleep(WORK)  # holds psycopg

    return send_mail


def slow_peer():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            time.sleep(WORK)
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: 0\r\n\r\n")

    ThreadingHTTPServer.request_queue_size = 2 * CLIENTS
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}/"


def urllib3(size):
    from urllib3 import PoolManager

    pool, url = PoolManager(maxsize=size, block=True), slow_peer()

    def fetch_rates():
        pool.request("GET", url)  # holds urllib3

    return fetch_rates


def httpx(size):
    from httpx import Client, Limits

    client, url = Client(limits=Limits(max_connections=size), verify=False, trust_env=False), slow_peer()

    def fetch_prices():
        client.get(url)  # holds httpx

    return fetch_prices


KINDS = {
    kind.__name__: kind for kind in (lock, rlock, log_handler, semaphore, executor, sqlalchemy, psycopg, urllib3, httpx)
}

if __name__ == "__main__":
    app, phases = flask.Flask("pools"), []
    for name in sys.argv[1:]:
        for path, size in ((f"/{name}", 1), (f"/mended-{name}", CLIENTS)):
            app.add_url_rule(path, path, lambda work=KINDS[name](size): str(work()))  # noqa: B008
            phases.append((CLIENTS, [path] * 2 * CLIENTS))
    serve_wsgi(app, phases)
