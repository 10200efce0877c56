"""TensorBoard's one route for three plugins, and its paths with an experiment's id."""

import json
import sys
from urllib.parse import quote

from visitor import ask, column

SERIES = "GET /experiment/<id>/data/plugin/timeseries/timeSeries"
UNITS = {f"{SERIES} [scalars]": 2, f"{SERIES} [mixed]": 1, SERIES: 1, "GET /experiment/<id>/data/runs": 1}
WORK = {}
MOVED = ("tensorboard.plugins.metrics", "_time_series_impl")
COMMAND = [
    sys.executable,
    "-m",
    "tensorboard.main",
    "--logdir=.",
    "--host=127.0.0.1",
    "--port={port}",
    "--load_fast=false",
]


def series(*plugins):
    asked = json.dumps([plugin and {"plugin": plugin, "tag": "loss", "run": "a"} for plugin in plugins])
    return f"/experiment/defaultExperimentId/data/plugin/timeseries/timeSeries?requests={quote(asked)}"


def visit(url):
    paths = [series("scalars"), series("scalars"), series("scalars", "histograms"), series(None)]
    return ask(url, *paths, "/experiment/mine/data/runs")


def check(run):
    scalars = run.report("--route=[scalars]")
    assert (scalars.calls("MetricsPlugin._serve_time_series"), scalars.calls("Respond")) == (2, 2)
    assert column(run, "empty")[f"{SERIES} [scalars]"] == 2
