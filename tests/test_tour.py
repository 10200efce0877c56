"""The tour, against real TensorBoard running in this process so that its requests can be seen."""

import contextlib
import itertools
import json
import sys
import threading
import time
from collections import Counter

import pytest
from local_server import local_server
from werkzeug.wrappers import Response

from tbprof.errors import UserError
from tbprof.traffic import loading
from tbprof.traffic.address import PROBE_HEADER
from tbprof.traffic.progress import Progress
from tbprof.traffic.sample_logs import write_sample_logs
from tbprof.traffic.tour import NO_DATA, run_tour, wait_until_loaded

SERIES = "/experiment/defaultExperimentId/data/plugin/timeseries"
PAGE = {
    "/": 1,
    "/index.js": 1,
    "/data/plugins_listing": 1,
    "/data/environment": 1,
    "/data/runs": 1,
    "/experiment/defaultExperimentId/data/runs": 1,
}
# Four runs, each with four scalar tags, two histogram tags and one image tag.
DASHBOARDS = {
    f"{SERIES}/tags": 1,
    f"{SERIES}/timeSeries": 4 + 8 + 4,
    f"{SERIES}/imageData": 4,
    "/data/plugin/scalars/tags": 1,
    "/data/plugin/scalars/scalars_multirun": 4,
    "/data/plugin/histograms/tags": 1,
    "/data/plugin/histograms/histograms": 8,
    "/data/plugin/images/tags": 1,
    "/data/plugin/images/images": 4,
    "/data/plugin/images/individualImage": 4,
}


@contextlib.contextmanager
def tensorboard(logdir, prefix=""):
    """Yield the address, and a list that gains (path, is a probe, body of the answer) for each request."""
    pytest.importorskip("tensorboard")
    from tensorboard import program

    apps, seen = [], []

    class Unstarted:
        def __init__(self, app, _flags):
            apps.append(app)

    board = program.TensorBoard(server_class=Unstarted)
    board.configure(
        ["tensorboard", f"--logdir={logdir}", "--load_fast=false", "--reload_interval=0"], path_prefix=prefix
    )
    board._make_server()

    def handle(request):
        request.environ.pop("HTTP_ACCEPT_ENCODING", None)
        response = Response.from_app(apps[0], request.environ, buffered=True)
        seen.append((request.path, PROBE_HEADER in request.headers, response.get_data()))
        return response

    with local_server(handle) as address:
        yield address._replace(prefix=prefix), seen


def test_the_tour_visits_every_dashboard_after_the_logs_have_loaded(tmp_path, monkeypatch, capsys):
    pytest.importorskip("tensorboard")
    write_sample_logs(tmp_path, steps=20)
    with tensorboard(tmp_path, "/board") as (address, seen), local_server(lambda _: Response(status=502)) as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        wait_until_loaded(address, threading.Event())
        assert all(is_probe for _, is_probe, _ in seen)
        seen.clear()
        assert run_tour(address, 3, 4, threading.Event()) == []

    assert not any(is_probe for _, is_probe, _ in seen)
    assert Counter(path for path, _, _ in seen) == {f"/board{path}": 3 * n for path, n in (PAGE | DASHBOARDS).items()}
    scalars = [json.loads(body) for path, _, body in seen if path.endswith("scalars_multirun")]
    assert [[len(points) for points in runs.values()] for runs in scalars] == [[20] * 4] * 12
    assert all(json.loads(body)[0]["runToSeries"] for path, _, body in seen if path.endswith("timeSeries"))
    assert all(body.startswith(b"\x89PNG") for path, _, body in seen if path.endswith(("imageData", "Image")))
    progress = [line for line in capsys.readouterr().err.splitlines() if line.startswith("tbprof: tour")]
    assert len(progress) == 4
    assert progress[-1] == "tbprof: tour: 150 of 150 requests"


def test_an_empty_logdir_gets_the_page_and_a_warning(tmp_path):
    with tensorboard(tmp_path) as (address, seen):
        wait_until_loaded(address, threading.Event())
        seen.clear()
        assert run_tour(address, 1, 1, threading.Event()) == [NO_DATA]
    assert Counter(path for path, _, _ in seen) == PAGE


def test_sample_logs_are_the_same_every_time(tmp_path):
    pytest.importorskip("tensorboard")

    def written(folder):
        write_sample_logs(folder, steps=5)
        return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*tfevents*")}

    first = written(tmp_path / "first")
    assert len(first) == 4
    assert written(tmp_path / "second") == first


def test_sample_logs_name_the_missing_package(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorboard.compat.proto.event_pb2", None)
    with pytest.raises(UserError, match="pip install tensorboard"):
        write_sample_logs(tmp_path)


def one_series(logdir, next_point):
    """A server with TensorBoard's routes, whose loading the test controls."""

    def handle(request):
        if request.path == "/data/plugin/scalars/scalars":
            return Response(json.dumps([next_point()]))
        answers = {
            "/data/plugins_listing": {"scalars": True},
            "/data/environment": {"data_location": str(logdir)},
            "/data/runs": ["train"],
            "/data/plugin/scalars/tags": {"train": ["loss"]},
        }
        return Response(json.dumps(answers[request.path])) if request.path in answers else Response(status=404)

    return local_server(handle)


def test_waiting_goes_on_while_only_the_data_changes(tmp_path):
    steps = iter(range(6))
    with one_series(tmp_path, lambda: [1000.0, next(steps, 5), 0.5]) as address:
        wait_until_loaded(address, threading.Event())
    assert list(steps) == []


def test_waiting_ends_once_the_loader_has_caught_up_with_a_running_job(tmp_path, capsys):
    steps = itertools.count()
    with one_series(tmp_path, lambda: [time.time(), next(steps), 0.5]) as address:
        wait_until_loaded(address, threading.Event())
    assert "still changing" not in capsys.readouterr().err


def test_waiting_gives_up_on_logs_that_never_settle(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(loading, "_MIN_PATIENCE_SECONDS", 0.0)
    steps = itertools.count()
    with one_series(tmp_path, lambda: [1000.0, next(steps), 0.5]) as address:
        wait_until_loaded(address, threading.Event())
    assert "still changing" in capsys.readouterr().err


def test_an_early_release_is_toured_on_its_own_routes_and_failures_are_reported(tmp_path):
    asked = []
    with one_series(tmp_path, lambda: asked.append("loss")) as address:
        warnings = run_tour(address, 2, 1, threading.Event())
    assert asked == ["loss", "loss"]
    assert warnings == ["the tour got status 404 from GET / (2 of its requests)"]


def test_another_server_is_refused_and_a_dead_one_is_named():
    with local_server(lambda _: Response("hello")) as address, pytest.raises(UserError, match="needs TensorBoard"):
        run_tour(address, 1, 1, threading.Event())
    with pytest.raises(UserError, match="did not answer GET /data/plugins_listing"):
        run_tour(address, 1, 1, threading.Event())


def test_stop_ends_a_tour_whose_request_hangs():
    stop, returned = threading.Event(), threading.Event()

    def hang(_request):
        stop.set()
        returned.wait()
        return Response()

    with local_server(hang) as address:
        try:
            assert run_tour(address, 1, 1, stop) == ["the tour was stopped before its end"]
        finally:
            returned.set()


def test_progress_on_a_terminal_keeps_to_one_line(monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with Progress("tour", "requests", 100) as progress:
        for _ in range(100):
            progress.advance()
    shown = capsys.readouterr().err
    assert shown.startswith("\x1b[Ktbprof: tour: 1 of 100 requests\r")
    assert shown.endswith("\x1b[K\rtbprof: tour: 100 of 100 requests\n")
    assert shown.count("\n") == 1
