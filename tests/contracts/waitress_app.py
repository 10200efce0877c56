"""waitress, which sends files from another thread."""

import sys

import plain_wsgi as plain

UNITS, WORK, visit, check = plain.UNITS, plain.WORK, plain.visit, plain.check
MOVED = ("waitress", "application")

if __name__ == "__main__":
    import waitress

    waitress.serve(plain.app, host="127.0.0.1", port=int(sys.argv[1]))
