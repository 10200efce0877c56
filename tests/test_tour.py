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

SERIES = "/experiment/defaultExperimentId/data/plugin/timeseries"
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


def scripted(answers, seen=None):
    """A server with these of TensorBoard's routes. An answer may be a function of the request."""

    def handle(request):
        request.get_data()
        if seen is not None:
            seen.append(request)
        answer = answers.get(request.path)
        if answer is None:
            return Response(status=404)
        return Response(json.dumps(answer(request) if callable(answer) else answer))

    return local_server(handle)


def one_series(logdir, next_point, seen=None, **others):
    """A server whose loading the test controls."""
    answers = {
        "/data/plugins_listing": {"scalars": True},
        "/data/environment": {"data_location": str(logdir)},
        "/data/runs": ["train"],
        "/data/plugin/scalars/tags": {"train": ["loss"]},
        "/data/plugin/scalars/scalars": lambda _: [next_point()],
    }
    return scripted(answers | others, seen)


def tour_of(plugins, answers):
    """The warnings, and the requests to plugins."""
    seen = []
    page = {"/": "", "/data/environment": {}, "/data/runs": ["a"], "/experiment/defaultExperimentId/data/runs": ["a"]}
    with scripted({"/data/plugins_listing": {"scalars": False, **plugins}, **page, **answers}, seen) as address:
        warnings = run_tour(address, 1, 1, threading.Event())
    return warnings, [request for request in seen if "/plugin/" in request.path]


def test_an_active_dashboard_that_the_tour_does_not_know_is_named():
    plugins = {"profile": {"enabled": True}, "debugger-v2": True, "npmi": {"enabled": False}, "wit_redirect": True}
    [warning], asked = tour_of(plugins, {})
    assert "left them out: debugger-v2, profile. Use --replay" in warning
    assert asked == []


def test_an_answer_of_another_shape_ends_only_its_own_dashboard():
    answers = {"/data/plugin/graphs/info": {"a": {}}, "/data/plugin/text/tags": {}}
    [warning], asked = tour_of({"graphs": True, "text": True}, answers)
    assert warning.startswith("the tour left the graphs dashboard early")
    assert [request.path for request in asked] == list(answers)


def test_an_embedding_comes_with_the_files_that_it_has():
    embeddings = [{"tensorName": "a"}, {"tensorName": "b", "sprite": {"imagePath": "b.png"}, "bookmarksPath": "b.txt"}]
    answers = {"/data/plugin/projector/runs": ["."], "/data/plugin/projector/info": {"embeddings": embeddings}}
    _, asked = tour_of({"projector": True}, answers)
    named = [f"{request.args['name']} {request.path.rpartition('/')[2]}" for request in asked if "name" in request.args]
    assert named == ["a tensor", "b tensor", "b sprite_image", "b bookmarks"]


def test_scalars_are_asked_for_64_runs_at_a_time():
    runs = [f"run{number:03}" for number in range(130)]
    answers = {
        "/data/plugin/scalars/tags": {run: ["loss"] for run in runs},
        "/data/plugin/scalars/scalars_multirun": {},
    }
    _, [_, *asked] = tour_of({"scalars": True, "timeseries": False}, answers)
    assert [request.form.getlist("runs") for request in asked] == [runs[:64], runs[64:128], runs[128:]]


def test_every_sample_of_a_step_is_asked_for():
    images = {"images": {"tagRunSampledInfo": {"x": {"a": {"maxSamplesPerStep": 2}}}}}
    answers = {f"{SERIES}/tags": images, "/data/plugin/images/tags": {"a": {"x": {"samples": 3}}}}
    _, asked = tour_of({"images": True, "timeseries": True}, answers)
    assert [json.loads(request.form["requests"])[0]["sample"] for request in asked if request.form] == [0, 1]
    assert [request.args["sample"] for request in asked if request.args] == ["0", "1", "2"]


def test_each_run_gets_the_graph_that_choosing_it_shows():
    def run(*kinds, run_graph=False):
        tag = {kind: kind in kinds for kind in ("op_graph", "profile", "conceptual_graph")}
        return {"run_graph": run_graph, "tags": {"later": dict.fromkeys(tag, True), "first": tag}}

    runs = {
        "a": run(run_graph=True),
        "b": run("op_graph", "profile"),
        "c": run("conceptual_graph"),
        "d": run("profile"),
        "e": {"run_graph": False, "tags": {}},
    }
    _, [_, *asked] = tour_of({"graphs": True}, {"/data/plugin/graphs/info": runs})
    assert [request.full_path.removeprefix("/data/plugin/graphs/") for request in asked] == [
        "graph?run=a&conceptual=false",
        "graph?run=b&conceptual=false&tag=first",
        "graph?run=c&conceptual=true&tag=first",
        "run_metadata?tag=first&run=d",
        "graph?run=e&conceptual=false",
    ]


def test_a_custom_chart_asks_for_all_of_its_tags_at_once():
    charts = [
        {"multiline": {"tag": ["a.*", "b"]}},
        {"margin": {"series": [{"value": "v.", "lower": "l", "upper": "u"}]}},
    ]
    layout = {"/data/plugin/custom_scalars/layout": {"category": [{"chart": charts}]}}
    _, [_, *asked] = tour_of({"custom_scalars": True}, layout)
    assert [request.args["tag"] for request in asked] == ["(a.*)|(b)", r"(v\.)|(l)|(u)"]


def test_a_release_before_the_run_columns_gets_only_the_fields_that_it_knows():
    experiment = {"/data/plugin/hparams/experiment": {"hparamInfos": [{"name": "rate"}]}}
    _, [first, second] = tour_of({"hparams": True}, {"/data/environment": {"version": "2.9.1"}, **experiment})
    assert (first.json, second.json["colParams"]) == ({"experimentName": ""}, [{"hparam": "rate"}])


def test_the_table_of_runs_asks_for_all_rows_and_the_dashboard_for_one_page():
    experiment = {"hparamInfos": [{"name": "rate"}], "metricInfos": [{"name": {"tag": "loss"}}]}
    answers = {"/data/environment": {"version": "2.16.0"}, "/data/plugin/hparams/experiment": experiment}
    _, [columns, rows, _, page] = tour_of({"hparams": True}, answers)
    assert (columns.json["includeMetrics"], rows.json["sliceSize"], page.json["sliceSize"]) == (False, 1_000_000, 100)
    assert page.json["colParams"] == [
        {"hparam": "rate", "includeInResult": True},
        {"metric": {"tag": "loss"}, "includeInResult": True},
    ]


def test_a_mesh_is_fetched_with_its_colours():
    parts = [{"step": 5, "content_type": kind} for kind in (1, 2, 3)]
    _, asked = tour_of({"mesh": True}, {"/data/plugin/mesh/tags": {"a": ["x"]}, "/data/plugin/mesh/meshes": parts})
    assert [request.args["content_type"] for request in asked[2:]] == ["VERTEX", "FACE", "COLOR"]


def test_both_the_first_tour_and_its_repeats_keep_requests_under_way_together():
    together = threading.Barrier(2, timeout=30)
    answers = {
        "/": "",
        "/data/plugins_listing": {"scalars": True},
        "/data/environment": {},
        "/data/runs": ["a"],
        "/data/plugin/scalars/tags": {"a": ["x", "y"]},
        "/data/plugin/scalars/scalars": lambda _: together.wait(),
    }
    with scripted(answers) as address:
        assert run_tour(address, 2, 2, threading.Event()) == []
    assert not together.broken


def test_a_redirect_is_reported_as_the_tour_does_not_follow_it():
    def handle(request):
        return Response(status=302) if request.path == "/" else Response('{"scalars": false}')

    with local_server(handle) as address:
        assert "the tour got status 302 from GET / (1 of its requests)" in run_tour(address, 1, 1, threading.Event())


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
