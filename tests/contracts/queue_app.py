"""A worker that the first request starts and a queue feeds, and plain threads that end with their request or later."""

import queue
import threading

from visitor import as_request

UNITS = {"GET /first": 1, "GET /second": 1, "GET /thread": 1, "GET /outlived": 1}
WORK = {"GET /first": 1, "GET /second": 2, "GET /thread": 2, "GET /outlived": 0}
MOVED = ("queue", "LifoQueue")

jobs, results, later = queue.Queue(), queue.Queue(), threading.Event()


def work():
    return "done"


def worker():
    while True:
        results.put(jobs.get()())


def ask_worker():
    jobs.put(item=work)
    return results.get(timeout=60)


def start(target):
    thread = threading.Thread(target=target, daemon=True)
    thread.start()
    return thread


def with_a_connection():
    connections = queue.Queue()
    connections.put(None)
    work()
    connections.get()
    work()


def check(run):
    assert run.report("--activity=background").calls("work") == 2


if __name__ == "__main__":
    as_request("/first", lambda: start(worker) and ask_worker())
    as_request("/second", lambda: [ask_worker(), ask_worker()])
    ask_worker()
    as_request("/thread", lambda: start(with_a_connection).join())
    outliving = []
    as_request("/outlived", lambda: outliving.append(start(lambda: later.wait() and work())))
    later.set()
    outliving[0].join()
