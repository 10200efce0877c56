"""The program behind these recordings. They stand for what released versions wrote: never make them again."""

import sys
import time

# Unrecorded, to keep the recordings small.
token = sys._tbprof.enter_own_work()
from tbprof import middleware, profiler  # noqa: E402

sys._tbprof.leave_own_work(token)


def work(depth):
    time.sleep(0.01)
    return work(depth - 1) if depth else b"done"


def application(environ, start_response):
    start_response("200 OK", [])
    return [work(2)]


served = middleware.WSGIMiddleware(application)
counter = profiler.Domain("shop").new_counter("served", 0)
for number in range(3):
    with profiler.Event("visit"):
        body = served({"REQUEST_METHOD": "GET", "PATH_INFO": f"/item/{number}"}, lambda *_: None)
        list(body)
        body.close()
    counter += 1
