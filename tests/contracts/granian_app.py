"""granian's ASGI interface, which offers pathsend."""

import sys

import plain_asgi as plain

UNITS, WORK, visit, check = plain.UNITS, plain.WORK, plain.visit, plain.check
MOVED = ("granian", "_callback_wrapper")
COMMAND = [sys.executable, "-m", "granian", "--interface=asgi", "--host=127.0.0.1", "--port={port}", "plain_asgi:app"]
