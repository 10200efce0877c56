"""The GIL is held by a loader, by another request, and by one long C call. Look-alikes sleep, or let go of the GIL."""

import hashlib
import threading
import time

import flask
import rig

app = flask.Flask("holders")
loading, reporting, sorting, hashing = (threading.Event() for _ in range(4))


def parse_events():
    while loading.is_set():
        for _ in range(100_000):
            pass


def let_go(times):
    """Each call gives the GIL away, as any system call does."""
    for _ in range(times):
        time.sleep(0.0005)


@app.get("/load")
def load():
    loading.set()
    threading.Thread(target=parse_events, name="loader").start()
    return "ok"


@app.get("/ping")
def ping():
    with rig.stopwatch("ping"):
        let_go(15)
    return "ok"


@app.get("/nap")
def nap():
    time.sleep(0.5)
    return "ok"


@app.get("/loaded")
def loaded():
    loading.clear()
    return "ok"


def add_up():
    for _ in rig.for_cpu_time(0.5):
        assert -1 not in rig.NUMBERS


@app.get("/report")
def report():
    reporting.set()
    add_up()
    return "ok"


@app.get("/beside-report")
def beside_report():
    reporting.wait()
    let_go(70)
    return "ok"


def big_power():
    sorting.wait()
    with rig.stopwatch("power"):
        pow(7, 1_800_000)


@app.get("/beside-c-call")
def beside_c_call():
    sorting.set()
    time.sleep(0.05)
    return "ok"


def checksum():
    hashing.wait()
    hashlib.pbkdf2_hmac("sha256", b"a", b"b", 500_000)


@app.get("/beside-hash")
def beside_hash():
    hashing.set()
    for _ in range(20):
        time.sleep(0.01)
    return "ok"


threading.Thread(target=big_power, name="maths").start()
threading.Thread(target=checksum, name="hasher").start()
rig.serve_wsgi(
    app,
    [
        (1, ["/load", *["/ping"] * 5, "/nap", "/loaded"]),
        (2, ["/beside-report", "/report"]),
        (1, ["/beside-c-call", "/beside-hash"]),
    ],
)
