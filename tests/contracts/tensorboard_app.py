"""TensorBoard's one route for three plugins, and its paths with an experiment's id."""

import json
import sys
from urllib.parse import quote

from support import fetch
from visitor import ask, column

from tbprof.traffic.address import PROBE_HEADER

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
    polls = [fetch(f"{url}/data/runs", headers={PROBE_HEADER: "1"}) for _ in range(3)]
    return polls + ask(url, *paths, "/experiment/mine/data/runs")


def check(run):
    # The server's own handling of a poll is not its work either.
    whole = run.report()
    assert (whole.calls("WSGIRequestHandler.run_wsgi"), whole.calls("CorePlugin._serve_runs")) == (5, 1)
    scalars = run.report("--route=[scalars]")
    assert (scalars.calls("MetricsPlugin._serve_time_series"), scalars.calls("Respond")) == (2, 2)
    assert column(run, "empty")[f"{SERIES} [scalars]"] == 2
