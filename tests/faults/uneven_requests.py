"""A few requests, or only the first, cost far more than the rest. Look-alikes cost as much every time."""

import functools
import importlib
import re
import sys
import tempfile
import threading
import time
from pathlib import Path

import flask
import rig

app = flask.Flask("shop")
lock = threading.Lock()


def query_db():
    time.sleep(0.02)


def fetch_prices(number):
    time.sleep(0.6 if number == 17 else 0.002)


@app.get("/item/<int:number>")
def item(number):
    query_db()
    fetch_prices(number)
    return "ok"


def format_rows(count):
    for _ in rig.for_cpu_time(count / 1000):
        assert -1 not in rig.NUMBERS
    return "row\n" * count


@app.get("/table/<int:count>")
def table(count):
    with rig.stopwatch(f"table of {count}"):
        return format_rows(count)


def read_settings():
    with lock:
        return "ok"


@app.get("/settings/<int:number>")
def settings(number):
    if number == 6:
        lock.acquire()
        threading.Timer(0.6, lock.release).start()
    return read_settings()


@functools.cache
def thumbnail(key):
    for _ in rig.for_cpu_time(0.15):
        assert -1 not in rig.NUMBERS
    return key


@app.get("/thumbnail/<key>")
def show_thumbnail(key):
    return thumbnail(key)


@app.get("/always-slow")
def always_slow():
    time.sleep(0.12)
    return "ok"


def draw():
    import plotting

    return plotting.NAME


@app.get("/plot")
def plot():
    query_db()
    return draw()


@app.get("/once")
def once():
    return importlib.import_module("maps").NAME


@app.get("/slow-once")
def slow_once():
    time.sleep(0.2)
    return "ok"


PATTERN = "|".join(f"(?:word{number}[a-f]+x{{2,5}})" for number in range(12_000))


def find_words():
    return str(re.search(PATTERN, "text"))


@app.get("/search")
def search():
    return find_words()


@functools.cache
def load_model():
    with rig.stopwatch("model"):
        time.sleep(0.6)


@app.get("/predict")
def predict():
    load_model()
    query_db()
    return "ok"


with tempfile.TemporaryDirectory() as folder:
    sys.path.append(folder)
    for name in ("plotting", "maps"):
        body = (
            "import rig\nwith rig.stopwatch(__name__):\n  for _ in rig.for_cpu_time(0.2): sum(range(9999))\nNAME = 'a'"
        )
        Path(folder, f"{name}.py").write_text(body)
    paths = [
        *(f"/item/{number}" for number in range(30)),
        *(f"/table/{200 if number % 5 == 4 else 2}" for number in range(30)),
        *(f"/settings/{number}" for number in range(10)),
        *(f"/thumbnail/{key}" for key in "aaaabbbbcccc"),
        *["/always-slow"] * 5,
        *["/plot", "/search", "/predict"] * 5,
        *["/once", "/slow-once"],
    ]
    rig.serve_wsgi(app, [(1, paths)])
