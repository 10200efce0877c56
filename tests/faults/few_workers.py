"""Six clients, and gunicorn with as many threads as the argument says. A stream holds one like any request."""

import os
import signal
import socket
import subprocess
import sys
import time

import flask
from rig import visit

app = flask.Flask("rates")


def ticks():
    for _ in range(10):
        time.sleep(0.02)  # holds the worker
        yield "data: tick\n\n"


@app.get("/events")
def events():
    return flask.Response(ticks(), mimetype="text/event-stream")


@app.get("/status")
def status():
    return ""


if __name__ == "__main__":
    listener = socket.create_server(("127.0.0.1", 0))
    options = [f"--bind=fd://{listener.fileno()}", f"--threads={sys.argv[1]}", "--no-control-socket"]
    command = [
        sys.executable,
        "-m",
        "gunicorn",
        *options,
        f"--pythonpath={os.path.dirname(__file__)}",
        "few_workers:app",
    ]
    server = subprocess.Popen(command, pass_fds=[listener.fileno()])
    phases = [(1, ["/status"]), (6, ["/events", "/status"] * 5)]
    visit(listener.getsockname()[1], phases, lambda: server.send_signal(signal.SIGTERM))
    server.wait()
