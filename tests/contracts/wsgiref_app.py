"""The standard library's server."""

import sys

import plain_wsgi as plain

UNITS, WORK, visit, check = plain.UNITS, plain.WORK, plain.visit, plain.check
MOVED = ("wsgiref", "run")

if __name__ == "__main__":
    from wsgiref.simple_server import make_server

    make_server("127.0.0.1", int(sys.argv[1]), plain.app).serve_forever()
