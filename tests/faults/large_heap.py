"""A large heap makes full collections slow, also for a request on another thread. Look-alikes allocate as much."""

import gc
import threading
import time

import flask
import rig

gc.disable()
heap, kept = [[] for _ in range(1_500_000)], []
gc.enable()
app = flask.Flask("rows")
tidy = threading.Event()
phase = ["start-up"]


def watch(when, info):
    """Another thread can change the phase between a collection's start and its stop."""
    global began
    if when == "start":
        began = phase[0], time.perf_counter()
    else:
        rig.measured[began[0]] += time.perf_counter() - began[1]


def make_rows():
    kept.append([[] for _ in range(100_000)])


def make_numbers():
    kept.append([number / 3 for number in range(100_000)])


@app.get("/rows")
def rows():
    phase[0] = "rows"
    make_rows()
    return "ok"


@app.get("/numbers")
def numbers():
    phase[0] = "numbers"
    make_numbers()
    return "ok"


def tidy_up():
    tidy.wait()
    phase[0] = "tidy"
    # A call does nothing while another thread's collection is in its callback, so count those that ran.
    enough = gc.get_stats()[2]["collections"] + 3
    while gc.get_stats()[2]["collections"] < enough:
        gc.collect()
    phase[0] = "end"
    gc.freeze()


@app.get("/bystander")
def bystander():
    tidy.set()
    while phase[0] != "end":
        time.sleep(0.001)
    return "ok"


gc.collect()
gc.callbacks.append(watch)
threading.Thread(target=tidy_up, name="janitor").start()
rig.serve_wsgi(app, [(1, ["/numbers"] * 10), (1, ["/rows"] * 15), (1, ["/bystander"])])
