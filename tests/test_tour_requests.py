"""What the tour asks each dashboard for, given its answers."""

import json
import threading

from local_server import local_server
from scripted import SERIES, scripted
from werkzeug.wrappers import Response

from tbprof.traffic.tour import run_tour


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
