"""Cheroot, whose workers take connections from a queue."""

import sys

import plain_wsgi as plain

UNITS, WORK, visit, check = plain.UNITS, plain.WORK, plain.visit, plain.check
MOVED = ("cheroot.wsgi", "wsgi_app")

if __name__ == "__main__":
    from cheroot.wsgi import Server

    Server(("127.0.0.1", int(sys.argv[1])), plain.app).safe_start()
