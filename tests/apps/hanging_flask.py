"""Requests that hang until `/release` is asked for: on a thread, or under gevent in a greenlet."""

import threading
import time

import flask

app = flask.Flask(__name__)
released = threading.Event()


def wait_for_stock():
    released.wait()  # hangs here


def add_up():
    time.sleep(0.15)


@app.get("/stock/<name>")
def stock(name):
    if name == "stuck":
        wait_for_stock()
    add_up()
    return "done"


@app.get("/pause")
def pause():
    time.sleep(0.05)
    return "done"


@app.get("/release")
def release():
    released.set()
    return "done"
