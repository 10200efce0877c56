"""Jobs for a thread pool keep their request's label and none of its context variables. An idle worker keeps nothing."""

import contextvars
import gc
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

from visitor import as_request

UNITS = {"GET /first": 1, "GET /second": 1, "GET /fails": 1, "GET /leaves": 1}
WORK = {"GET /first": 3, "GET /second": 1, "GET /leaves": 0}
MOVED = ("concurrent.futures.thread", "_WorkItem")
QUICK = True

secret = contextvars.ContextVar("secret", default="unseen")


class Argument:
    pass


def work(*_):
    return secret.get()


def fail(argument):
    raise ValueError


def fails():
    argument = Argument()
    watch = weakref.ref(argument)
    error = type(pool.submit(fail, argument).exception())
    del argument
    pool.submit(int).result()
    return error, watch()


def check(run):
    assert run.report("--activity=background").calls("work") == 2
    assert not run.report("--activity=requests").functions_named("_worker")


if __name__ == "__main__":
    gc.disable()
    secret.set("seen")
    with ThreadPoolExecutor(1) as pool:
        as_request("/first", lambda: list(pool.map(work, range(3))))
        pool.submit(work).result()
        as_request("/second", lambda: pool.submit(work).result())
        as_request("/fails", fails)
        later = threading.Event()
        pool.submit(later.wait)
        as_request("/leaves", lambda: bool(pool.submit(work)))
        later.set()
