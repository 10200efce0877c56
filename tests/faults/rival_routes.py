"""Two routes that compute side by side, and one whose cost depends on its argument, with the dear case first."""

import time

import flask
import rig

app = flask.Flask("shop")


def compute(seconds):
    for _ in rig.for_cpu_time(seconds):
        assert -1 not in rig.NUMBERS
    return "ok"


@app.get("/chart")
def chart():
    return compute(0.2)


@app.get("/table")
def table():
    return compute(0.2)


def count_words():
    time.sleep(0.15)


@app.get("/describe/<column>")
def describe(column):
    time.sleep(0.1)
    if column == "text":
        count_words()
    return "ok"


columns = ["text", "number", "number", "text", "number"]
rig.serve_wsgi(app, [*[(2, ["/chart", "/table"])] * 4, (1, [f"/describe/{column}" for column in columns])])
