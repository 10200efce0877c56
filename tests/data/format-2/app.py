"""The program behind these recordings. They stand for what released versions wrote: never make them again."""

import gc
import sqlite3
import time

from tbprof import middleware, profiler

database = sqlite3.connect(":memory:")
kept = []


def work(depth):
    time.sleep(0.01)
    return work(depth - 1) if depth else b"done"


def application(environ, start_response):
    for number in range(3):
        database.execute("select ?", [number]).fetchall()
    kept.append(bytes(range(256)) * 4000)
    if environ["PATH_INFO"] == "/item/4":
        time.sleep(0.6)
        gc.collect()
    start_response("200 OK", [])
    return [work(2)]


served = middleware.WSGIMiddleware(application)
counter = profiler.Domain("shop").new_counter("served", 0)
for number in range(6):
    with profiler.Event("visit"):
        list(served({"REQUEST_METHOD": "GET", "PATH_INFO": f"/item/{number}"}, lambda *_: None))
    counter += 1
