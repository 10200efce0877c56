"""The tour, against real TensorBoard running in this process so that its requests can be seen."""

import contextlib
import io
import itertools
import json
import sys
import threading
import time
from collections import Counter
from urllib.parse import parse_qsl, urlsplit

import pytest
from browser import chromium
from local_server import local_server
from scripted import SERIES, one_series
from werkzeug.wrappers import Request, Response

from tbprof.errors import UserError
from tbprof.traffic import loading, progress
from tbprof.traffic.address import PROBE_HEADER
from tbprof.traffic.dashboards.visit import NO_DATA
from tbprof.traffic.demo_logs import write_demo_logs
from tbprof.traffic.progress import Progress
from tbprof.traffic.sample_logs import write_sample_logs
from tbprof.traffic.session_file import read_session
from tbprof.traffic.tour import run_tour, tour_while_loading, wait_until_loaded

PAGE = {
    "/": 1,
    "/index.js": 1,
    "/chart_worker.js": 1,
    "/icon_bundle.svg": 1,
    "/data/plugins_listing": 1,
    "/data/environment": 1,
    "/data/runs": 1,
    "/experiment/defaultExperimentId/data/runs": 1,
    "/experiment/defaultExperimentId/data/plugin/hparams/experiment": 1,
    "/experiment/defaultExperimentId/data/plugin/hparams/session_groups": 1,
}
# Four runs, each with four scalar tags, two histogram tags and one of each other kind. Two have a graph. Three more
# runs hold the hyperparameters and the custom layout.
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
    "/data/plugin/custom_scalars/layout": 1,
    "/data/plugin/custom_scalars/scalars": 7,
    "/data/plugin/audio/tags": 1,
    "/data/plugin/audio/audio": 4,
    "/data/plugin/audio/individualAudio": 4,
    "/data/plugin/graphs/info": 1,
    "/data/plugin/graphs/graph": 2,
    "/data/plugin/distributions/tags": 1,
    "/data/plugin/distributions/distributions": 8,
    "/data/plugin/text/tags": 1,
    "/data/plugin/text/text": 4,
    "/data/plugin/pr_curves/tags": 1,
    "/data/plugin/pr_curves/pr_curves": 4,
    "/data/plugin/hparams/experiment": 1,
    "/data/plugin/hparams/session_groups": 1,
    "/data/plugin/mesh/tags": 1,
    "/data/plugin/mesh/meshes": 4,
    "/data/plugin/mesh/data": 8,
    "/data/plugin_entry.html": 1,
    **{f"/data/plugin/projector/{name}": 1 for name in ("index.js", "projector_binary.html", "projector_binary.js")},
    **{f"/data/plugin/projector/{name}": 1 for name in ("runs", "info", "tensor", "metadata")},
}


@pytest.fixture(scope="module")
def demo_logs(tmp_path_factory):
    pytest.importorskip("tensorboard")
    folder = tmp_path_factory.mktemp("demo")
    write_demo_logs(folder, steps=20)
    return folder


@contextlib.contextmanager
def tensorboard(logdir, prefix=""):
    """Yield the address, and a list that gains each request and the body of its answer."""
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
        body = request.get_data()
        plain = {**request.environ, "HTTP_ACCEPT_ENCODING": "", "wsgi.input": io.BytesIO(body)}
        response = Response.from_app(apps[0], plain, buffered=True)
        seen.append((request, response.get_data()))
        return response

    with local_server(handle) as address:
        yield address._replace(prefix=prefix), seen


def test_the_tour_visits_every_dashboard_after_the_logs_have_loaded(demo_logs, monkeypatch, capsys):
    with tensorboard(demo_logs, "/my board") as (address, seen), local_server(lambda _: Response(status=502)) as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        wait_until_loaded(address, threading.Event())
        assert {PROBE_HEADER in request.headers for request, _ in seen} == {True}
        seen.clear()
        assert run_tour(address, 2, 4, threading.Event()) == []

    def answers(ending):
        return [body for request, body in seen if request.path.endswith(ending)]

    assert {(PROBE_HEADER in request.headers, str(request.accept_encodings)) for request, _ in seen} == {
        (False, "gzip")
    }
    expected = {f"/my board{path}": 2 * count for path, count in (PAGE | DASHBOARDS).items()}
    assert Counter(request.path for request, _ in seen) == expected
    assert set(Counter((request.url, request.get_data()) for request, _ in seen).values()) == {2}
    assert [request.path for request, body in seen if body in (b"", b"[]", b"{}")] == []
    scalars = map(json.loads, answers("scalars_multirun"))
    assert [[len(points) for points in runs.values()] for runs in scalars] == [[20] * 4] * 8
    assert all(json.loads(body)[0]["runToSeries"] for body in answers("timeSeries"))
    assert {body[:4] for body in answers(("imageData", "Image"))} == {b"\x89PNG"}
    assert {body[:4] for body in answers("individualAudio")} == {b"RIFF"}
    assert sorted(len(json.loads(body)["tag_to_events"]) for body in answers("custom_scalars/scalars")) == (
        [0] * 6 + [2] * 8
    )
    assert [len(json.loads(body)["sessionGroups"]) for body in answers("session_groups")] == [2] * 4
    # A card shows the last of its steps.
    queries = [request.args for request, _ in seen]
    last_steps = [json.loads(body)[-1]["query"] for body in answers(("images/images", "audio/audio"))]
    assert {query["blob_key"] for query in queries if "blob_key" in query} == {
        dict(parse_qsl(query))["blob_key"] for query in last_steps
    }
    series = [steps for body in answers("timeSeries") for steps in json.loads(body)[0]["runToSeries"].values()]
    last_images = {steps[-1]["imageId"] for steps in series if "imageId" in steps[-1]}
    assert {query["imageId"] for query in queries if "imageId" in query} == last_images
    assert {query["markdown"] for query in queries if "markdown" in query} == {"true"}
    assert [query["num_rows"] for query in queries if "num_rows" in query] == ["100000"] * 4
    assert {request.headers.get("X-XSRF-Protected") for request, _ in seen if request.method == "POST"} == {"1"}
    assert {query["step"] for query in queries if "step" in query} == {"18"}
    said = [line for line in capsys.readouterr().err.splitlines() if line.endswith(" requests")]
    assert said[-1] == f"tbprof: tour: {len(seen)} of {len(seen)} requests"


def meaning(request):
    """What a request asks for, without its spelling: the order of fields, boundaries and stamps against caches."""
    fields = [(name, value) for name, value in request.values.items(multi=True) if name not in ("ts", "_file_hash")]
    if request.method == "POST" and not request.form:
        document = json.loads(request.get_data())
        fields = [(name, sorted(value) if name == "allowedStatuses" else value) for name, value in document.items()]
    fields = [(name, json.loads(value) if name == "requests" else value) for name, value in fields]
    return request.method, request.path, *sorted(json.dumps(field, sort_keys=True) for field in fields)


@pytest.mark.heavy
def test_the_tour_asks_for_what_chromium_asks_for(demo_logs, tmp_path):
    last_request_of = {
        "timeseries": "timeSeries",
        "scalars": "scalars_multirun",
        "custom_scalars": "custom_scalars/scalars",
        "images": "individualImage",
        "audio": "individualAudio",
        "graphs": "graphs/graph",
        "distributions": "distributions/distributions",
        "histograms": "histograms/histograms",
        "text": "text/text",
        "pr_curves": "pr_curves/pr_curves",
        "hparams": "session_groups",
        "mesh": "mesh/data",
        "projector": "projector/metadata",
    }
    with tensorboard(demo_logs) as (address, seen), chromium() as browser:
        wait_until_loaded(address, threading.Event(), is_loaded=lambda: True)
        seen.clear()
        assert run_tour(address, 1, 1, threading.Event()) == []
        toured = {meaning(request) for request, _ in seen}
        listing = next(json.loads(body) for request, body in seen if request.path == "/data/plugins_listing")
        assert {name for name, about in listing.items() if about["enabled"]} == set(last_request_of)

        har = tmp_path / "chromium.har"
        with browser.new_context(viewport={"width": 1600, "height": 1200}, record_har_path=har) as context:
            context.route(lambda url: not url.startswith(address.url), lambda route: route.abort())
            page = context.new_page()
            for dashboard, path in last_request_of.items():
                with page.expect_response(lambda got, path=path: urlsplit(got.url).path.endswith(path), timeout=90_000):
                    page.goto(f"{address.url}#{dashboard}")

    browsed = {
        meaning(Request.from_values(sent.target, method=sent.method, headers=list(sent.headers), data=sent.body))
        for sent in read_session(har).requests_for(address)
        if not sent.path.startswith("/font-roboto/")
    }
    assert browsed - toured == set()
    # The browser opens only the first groups of cards, and the images of the time series are not among them.
    assert {each[:2] for each in toured} - {each[:2] for each in browsed} == {("GET", f"{SERIES}/imageData")}


def test_an_empty_logdir_gets_the_page_and_a_warning(tmp_path, clock):
    with tensorboard(tmp_path) as (address, seen):
        wait_until_loaded(address, clock)
        seen.clear()
        assert run_tour(address, 1, 1, threading.Event()) == [NO_DATA]
    assert Counter(request.path for request, _ in seen) == PAGE


def test_sample_logs_are_the_same_every_time(tmp_path):
    pytest.importorskip("tensorboard")

    def written(folder):
        write_demo_logs(folder, steps=5)
        return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*")}

    first = written(tmp_path / "first")
    assert len(first) == 4 + 4 + 2 + 1 + 3
    assert written(tmp_path / "second") == first


def test_sample_logs_name_the_missing_package(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorboard.compat.proto.event_pb2", None)
    with pytest.raises(UserError, match="pip install tensorboard"):
        write_sample_logs(tmp_path)


def test_a_tour_during_loading_warns_of_nothing(tmp_path):
    seen = []
    with one_series(tmp_path, list, seen) as address:
        assert tour_while_loading(address, threading.Event()) == []
    assert seen[-1].path == "/data/plugin/scalars/scalars"
    assert {PROBE_HEADER in request.headers for request in seen} == {False}


@pytest.fixture
def clock(monkeypatch):
    """A stop event on whose waits the time of the loading code passes, at once. `clock.now` is in seconds."""

    class Clock(threading.Event):
        now = 0.0
        time = staticmethod(time.time)

        def monotonic(self):
            return self.now

        def wait(self, timeout):
            self.now += timeout
            return self.is_set()

    monkeypatch.setattr(loading, "time", Clock())
    return loading.time


@pytest.mark.parametrize("logs, silence", [("small", 0.4), ("large", 6), ("linked", 6), ("remote", 6), ("unread", 6)])
def test_only_small_local_logs_are_trusted_after_a_short_silence(tmp_path, clock, logs, silence, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    with (tmp_path / "model.ckpt").open("wb") as file:
        file.truncate(30_000_000)
    with (tmp_path / "events.out.tfevents.1").open("wb") as file:
        file.truncate(20_000_001 if logs == "large" else 100)
    if logs == "linked":
        (tmp_path / "run").symlink_to(tmp_path)
    runs = {"/data/runs": [] if logs == "unread" else ["train"], "/data/plugin/scalars/tags": {}}
    with one_series("gs://logs" if logs == "remote" else "~", list, **runs) as address:
        wait_until_loaded(address, clock)
    assert silence - 0.01 <= clock.now <= silence + 0.2


def test_waiting_goes_on_while_only_the_tags_change(tmp_path, clock):
    counts = iter(range(1, 9))
    tags = {"/data/plugin/scalars/tags": lambda _: {"train": ["a", *map("m{}".format, range(next(counts, 8))), "z"]}}
    with one_series(tmp_path, lambda: [1000.0, 0, 0.5], **tags) as address:
        wait_until_loaded(address, clock)
    assert list(counts) == []


def test_a_slow_load_shows_its_progress_and_every_poll_is_a_probe(tmp_path, clock, monkeypatch):
    said, seen = [], []
    monkeypatch.setattr(progress, "_PIPE_SILENCE_SECONDS", 0.01)
    monkeypatch.setattr(progress, "say", said.append)
    listings = iter([False, False, True])
    others = {
        "/data/runs": ["train", "test", "other"],
        "/data/plugin/projector/runs": ["."],
        "/data/plugins_listing": lambda _: {"scalars": True, "projector": next(listings)},
    }

    def is_loaded():
        return any(line.startswith("loading the logs: 1 of 3 runs have data, after ") for line in said)

    with one_series(tmp_path, list, seen, **others) as address:
        wait_until_loaded(address, clock, is_loaded)
    assert is_loaded()
    assert list(listings) == []
    assert {PROBE_HEADER in request.headers for request in seen} == {True}


@pytest.mark.parametrize("plugin", ["scalars", "histograms", "images"])
@pytest.mark.parametrize("growing", ["first", "last"])
def test_waiting_goes_on_while_only_the_data_changes(tmp_path, clock, plugin, growing):
    steps = iter(range(6))

    def series(request):
        step = next(steps, 5) if request.args["tag"] == growing else 0
        return [{"wall_time": 1000.0, "step": step} if plugin == "images" else [1000.0, step, 0.5]]

    tags = {"/data/plugin/scalars/tags": {}, f"/data/plugin/{plugin}/tags": {"train": ["first", "in between", "last"]}}
    with one_series(tmp_path, list, **tags, **{f"/data/plugin/{plugin}/{plugin}": series}) as address:
        wait_until_loaded(address, clock)
    assert list(steps) == []


def test_waiting_goes_on_for_logs_from_a_clock_that_is_ahead(tmp_path, clock):
    steps = iter(range(6))
    tomorrow = time.time() + 86_400
    with one_series(tmp_path, lambda: [tomorrow, next(steps, 5), 0.5]) as address:
        wait_until_loaded(address, clock)
    assert list(steps) == []


def test_waiting_ends_once_the_loader_has_caught_up_with_a_running_job(tmp_path, clock, capsys):
    steps = itertools.count()
    with one_series(tmp_path, lambda: [time.time(), next(steps), 0.5]) as address:
        wait_until_loaded(address, clock)
    assert "still changing" not in capsys.readouterr().err


def test_waiting_gives_up_on_logs_that_never_settle(tmp_path, clock, capsys):
    (tmp_path / "events.out.tfevents.1").write_bytes(bytes(20_000))
    steps = itertools.count()
    with one_series(tmp_path, lambda: [1000.0, next(steps), 0.5]) as address:
        wait_until_loaded(address, clock)
    assert "still changing after 11 s" in capsys.readouterr().err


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


def test_progress_in_a_pipe_takes_four_lines(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_PIPE_SILENCE_SECONDS", 1000)
    with Progress("tour", "requests", 100) as counter:
        for _ in range(100):
            counter.advance()
    assert capsys.readouterr().err.splitlines() == [
        f"tbprof: tour: {done} of 100 requests" for done in (25, 50, 75, 100)
    ]


def test_progress_on_a_terminal_keeps_to_one_line(monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with Progress("tour", "requests", 100) as counter:
        for _ in range(100):
            counter.advance()
    shown = capsys.readouterr().err
    assert shown.startswith("\x1b[Ktbprof: tour: 1 of 100 requests\r")
    assert shown.endswith("\x1b[K\rtbprof: tour: 100 of 100 requests\n")
    assert shown.count("\n") == 1
