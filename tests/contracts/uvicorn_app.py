"""uvicorn."""

import sys

import plain_asgi as plain

UNITS, WORK, visit, check = plain.UNITS, plain.WORK, plain.visit, plain.check
MOVED = ("uvicorn", "loaded_app")
COMMAND = [sys.executable, "-m", "uvicorn", "--host=127.0.0.1", "--port={port}", "plain_asgi:app"]
