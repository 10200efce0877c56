"""gunicorn's sync worker."""

import sys

import plain_wsgi as plain

UNITS, WORK, visit, check = plain.UNITS, plain.WORK, plain.visit, plain.check
MOVED = ("gunicorn.workers", r"(?<=self\.)wsgi")
COMMAND = [sys.executable, "-m", "gunicorn", "--bind=127.0.0.1:{port}", "--no-control-socket", "plain_wsgi:app"]
