"""hypercorn, whose worker is a spawned process."""

import sys

import plain_asgi as plain

UNITS, WORK, visit, check = plain.UNITS, plain.WORK, plain.visit, plain.check
MOVED = ("hypercorn", "ASGIWrapper")
COMMAND = [sys.executable, "-m", "hypercorn", "--bind=127.0.0.1:{port}", "plain_asgi:app"]
