"""gevent's server, which walks a list twice, and a request that spawns greenlets."""

import sys

import plain_wsgi as plain
from visitor import ask

UNITS, WORK, check = plain.UNITS | {"GET /spawn": 1}, plain.WORK | {"GET /spawn": 4}, plain.check
MOVED = ("gevent.pywsgi", "WSGIHandler")
MODES = ["wall", "both"]


def visit(url):
    return ask(url, "/spawn") + plain.visit(url)


def app(environ, start_response):
    if environ["PATH_INFO"] == "/spawn":
        for child in [gevent.spawn(plain.work) for _ in range(3)]:
            child.join()
    return plain.app(environ, start_response)


if __name__ == "__main__":
    import gevent.pywsgi

    gevent.pywsgi.WSGIServer(("127.0.0.1", int(sys.argv[1])), app).serve_forever()
