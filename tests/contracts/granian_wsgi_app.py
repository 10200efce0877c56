"""granian's WSGI interface, which sends a list in one piece, from threads that Python did not start."""

import sys

import plain_wsgi as plain

UNITS, WORK, visit, check = plain.UNITS, plain.WORK, plain.visit, plain.check
MOVED = ("granian", "_callback_wrapper")
MODES = ["wall", "both"]
COMMAND = [sys.executable, "-m", "granian", "--interface=wsgi", "--host=127.0.0.1", "--port={port}", "plain_wsgi:app"]
