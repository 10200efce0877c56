"""werkzeug's threaded server."""

import sys

import plain_wsgi as plain

UNITS, WORK, visit, check = plain.UNITS, plain.WORK, plain.visit, plain.check
MOVED = ("werkzeug.serving", r"(?<=self\.)app|(?<=server\.)app")

if __name__ == "__main__":
    from werkzeug.serving import make_server

    make_server("127.0.0.1", int(sys.argv[1]), plain.app, threaded=True).serve_forever()
