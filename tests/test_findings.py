"""Findings name the line to change and what that gains, on saved runs of real programs and on new ones."""

import json
import re

import pytest
from profiles import MS, function, traced
from saved_runs import FAULTS, MODES, saved_run
from support import PYTHON, profile_program, record, refusal, write_program

from tbprof.analysis.budget.budget import draw_up
from tbprof.analysis.profile_analysis import Analysis
from tbprof.model import Function
from tbprof.render.first_screen import first_screen
from tbprof.render.style import Style
from tbprof.report import load_runs

NEW = [pytest.mark.heavy, pytest.mark.real_time]


class Findings:
    def __init__(self, mode, folder, program):
        is_saved = mode == "saved"
        self.run = saved_run(program, folder) if is_saved else record(mode, "--", PYTHON, FAULTS / program, cwd=folder)
        assert json.loads(re.search(r"MEASURED (.*)", self.run.stdout)[1])["client's exit code"] == 0
        self.report = self.run.report()
        self._source = ((folder if is_saved else FAULTS) / program).read_text().splitlines()

    def on(self, route):
        return [f for f in self.report["findings"] if any(name.endswith(route) for name in f["routes"])]

    def top(self, route):
        return next(finding for finding in self.on(route) if finding["kind"] not in ("first-call", "gc"))

    def comment_at(self, finding):
        return self._source[finding["line"] - 1].partition("# ")[2]


def findings_of(program, *modes):
    @pytest.fixture(scope="module", params=["saved", *(pytest.param(mode, marks=NEW) for mode in modes)])
    def findings(request, tmp_path_factory):
        return Findings(request.param, tmp_path_factory.mktemp("findings"), program)

    return findings


answers = findings_of("slow_answers.py", "sample")
views = findings_of("slow_views.py", "wall")
pages = findings_of("slow_pages.py", "sample")


def about(seconds):
    return pytest.approx(seconds, rel=0.25)


@pytest.mark.parametrize("program", MODES)
def test_a_routes_entries_add_up_to_its_time_and_its_findings_to_no_more(program, tmp_path):
    analysis = Analysis(load_runs([], saved_run(program, tmp_path).folder))
    entries = draw_up(analysis.evidence)
    for row in (row for row in analysis.routes if not row.is_stream):
        booked = sum(entry.time for entry in entries if entry.scope.row is row)
        assert booked == pytest.approx(row.total, rel=0.1, abs=50 * MS), row.name
    assert sum(f.time for f in analysis.findings if f.route) <= sum(row.waited for row in analysis.routes)


def test_encoding_after_the_handler_goes_to_its_return(answers):
    finding = answers.top("/points")
    assert (finding["function"], answers.comment_at(finding)) == ("points", "encoded")
    assert (finding["step"]["function"], finding["evidence"]["doing"]) == ("jsonable_encoder", "encoding")
    assert finding["advice"].startswith("Return a JSONResponse")


def test_tiny_chunks_are_counted(answers):
    finding = answers.top("/picture")
    assert (finding["kind"], answers.comment_at(finding)) == ("payload", "by lines")
    assert finding["evidence"]["bytes_per_unit"] == 400_000
    assert finding["evidence"]["chunks_per_unit"] == pytest.approx(400_000 / 256, rel=0.1)


def test_calls_in_a_row_have_their_count_and_their_loop(answers):
    finding = answers.top("/history")
    assert (finding["function"], answers.comment_at(finding)) == ("history", "in turn")
    assert "20 HTTP calls a request, one after another, from the loop in history" in finding["text"]
    assert finding["gain"] == pytest.approx(finding["seconds"] * 19 / 20, rel=0.01)
    assert not [finding for finding in answers.on("/together") if "one after another" in finding["text"]]


def test_a_task_beside_a_longer_one_gets_nothing(answers):
    (finding,) = answers.on("/overview")
    assert (answers.comment_at(finding), finding["seconds"]) == ("the longest", pytest.approx(1.5, rel=0.1))


def test_a_large_body_has_its_size_and_its_maker(views):
    finding = views.top("/export")
    assert (finding["kind"], views.comment_at(finding), finding["bytes"]) == ("payload", "large", 12_300_000)
    assert (finding["evidence"]["compressed"], views.top("/packed")["evidence"]["compressed"]) == (False, True)


def test_blocking_calls_in_a_row_are_counted_too(views):
    assert views.top("/rates")["evidence"]["calls_per_unit"] == 8


@pytest.mark.parametrize(("view", "job"), [("forecast", "simulate"), ("mapped", "anneal")])
def test_work_in_a_process_pool_belongs_to_the_request(views, view, job):
    finding = views.top(f"/{view}")
    assert (finding["function"], finding["seconds"]) == (job, about(0.5))
    assert f"via {view}" in finding["text"]


def test_of_two_calls_of_one_function_the_costlier_is_named(views):
    finding = views.top("/regions")
    assert (views.comment_at(finding), finding["evidence"]["doing"]) == ("the costlier call", "copying")


def test_a_wrapper_is_not_blamed(views):
    assert views.comment_at(views.top("/timed")) == "through a wrapper"


def test_two_causes_of_stalls_have_their_own_counts_and_seconds(views):
    found = {f["function"]: (f["evidence"].get("outliers"), f["seconds"]) for f in views.on("/item/<int:number>")}
    assert found == {"locate": (6, about(1.2)), "authorise": (1, about(0.3)), "item": (None, about(0.6))}


def test_a_repeated_query_includes_the_orms_work(views):
    finding = views.top("/books")
    assert (finding["kind"], views.comment_at(finding)) == ("repeated-query", "for each row")
    (row,) = [row for row in views.report["routes"] if row["route"] == "/books"]
    assert finding["seconds"] > max(row["work"] / 2, finding["evidence"]["database_seconds"])


def place(finding):
    return finding["file"].rpartition("/")[2], finding["line"]


def test_a_jinja_template_is_named_with_its_line(views):
    assert place(views.top("/table")) == ("table.html", 3)


def test_a_django_template_is_named_with_its_line(pages):
    assert place(pages.top("[story.html]")) == ("story.html", 3)
    assert (pages.top("[books.html]")["kind"], *place(pages.top("[books.html]"))) == ("repeated-query", "books.html", 4)


def test_a_catch_all_route_is_split_with_the_work_before_its_template(pages):
    details = {route.partition(" [")[2]: count for route, count in pages.report.route_counts().items()}
    assert details == {"": 5, "books.html]": 5, "story.html]": 5, "plain.html]": 5}
    finding = pages.top("[plain.html]")
    assert (finding["function"], finding["seconds"]) == ("look_up_page", about(0.25))
    assert not [finding for finding in pages.report["findings"] if finding["kind"] == "outlier"]


def test_the_option_lists_every_finding(tmp_path):
    run = saved_run("slow_views.py", tmp_path)
    report = run.report()
    ranks = re.findall(r"^(\d+)\. ", run.text("--findings"), re.MULTILINE)
    assert len(ranks) == len(report["findings"] + report["other_work"]) > 9


def test_a_functions_lines_and_kinds_of_wait_are_told_apart():
    view, recv = function("view"), Function.builtin("<method 'recv' of '_socket.socket' objects>")
    calls = {"<built-in method builtins.sorted>": (400, 0), "<built-in method zlib.compress>": (300, 0)}
    stacks = [("GET /", [view, Function.builtin(name)], 1, *times) for name, times in calls.items()]
    stacks += [("GET /", [view, Function.builtin("<built-in method time.sleep>")], 1, 0, 330)]
    profile = traced([*stacks, ("GET /", [view, recv], 1, 0, 320)], {"GET /": [1350]})
    profile.paths = [node._replace(site=10 + place) for place, node in enumerate(profile.paths)]
    found = [(f.line, f.time // MS, dict(f.figures).get("waits_on")) for f in Analysis(profile).findings]
    assert found == [(11, 400, None), (13, 330, "a sleep"), (14, 320, "a socket"), (12, 300, None)]


def screen(profile):
    return first_screen(Analysis(profile), Style())[0]


@pytest.mark.parametrize(("latency", "is_quick"), [(12, True), (120, False)])
def test_the_screen_says_when_nothing_is_slow(latency, is_quick):
    title = screen(traced([("GET /", "view", 20, 20 * latency, 0)], {"GET /": [latency] * 20}))[2]
    assert title.startswith("Nothing is slow: the slowest route's p95 is 12 ms." if is_quick else "What is slow")


@pytest.mark.parametrize(
    ("file", "shown"),
    [
        ("django/template/base.py", "django/template/base.py:7"),
        ("shop/" + "deeper/" * 12 + "views/base.py", "shop/.../deeper/deeper/deeper/deeper/deeper/views/base.py:7"),
    ],
)
def test_a_place_keeps_its_package(file, shown):
    stack = [function("view"), function("a_function_with_a_long_name_" * 2, 7, file)]
    assert any(line.endswith(f" {shown}") for line in screen(traced([("GET /", stack, 1, 900, 0)], {"GET /": [900]})))


def test_a_compiled_function_has_a_plain_name():
    assert Function.builtin("<compiled numpy.prod>").short_name == "numpy.prod"


@pytest.mark.parametrize(
    ("words", "meant"),
    [
        (["script.py", "-v"], "tbprof wall -- python script.py -v"),
        (["python", "my app.py"], "tbprof wall -- python 'my app.py'"),
        (["-m", "shop"], "tbprof wall -- python -m shop"),
        (["--pid", "123"], "tbprof attach 123"),
        (["--pid=123"], "tbprof attach 123"),
    ],
)
def test_a_first_mistake_is_told_what_was_meant(words, meant, tmp_path):
    assert refusal("wall", *words, cwd=tmp_path).strip().endswith(meant)
    assert not list(tmp_path.iterdir())


INSTALLED = """
    import time
    import flask

    app = flask.Flask(__name__)

    @app.get("/")
    def table():
        time.sleep(0.1)
        return ""

    def show():
        app.test_client().get("/").close()
"""


def test_a_script_that_only_starts_an_application_does_not_hide_it(tmp_path):
    package = write_program(tmp_path, INSTALLED, "lib/site-packages/viewer/views.py").parent
    environment = {"PYTHONPATH": str(package.parent)}
    run = profile_program("wall", tmp_path, "import viewer.views\nviewer.views.show()", env=environment)
    assert load_analysis(run).profile.user_packages == ("viewer",)


def load_analysis(run):
    return Analysis(load_runs([], run.folder))


FAILING_TEMPLATE = """
    import pathlib, traceback
    from django.template import Context, Engine

    pathlib.Path("page.html").write_text("{% if 1 %}{{ fail }}{% endif %}")
    try:
        Engine(dirs=["."]).get_template("page.html").render(Context({"fail": lambda: 1 / 0}))
    except ZeroDivisionError as error:
        print("FRAMES", [frame.name for frame in traceback.extract_tb(error.__traceback__)])
"""


def test_the_frames_of_a_templates_lines_stay_out_of_tracebacks(tmp_path):
    pytest.importorskip("django")
    (frames,) = re.findall("FRAMES (.*)", profile_program("wall", tmp_path, FAILING_TEMPLATE).stdout)
    assert "render_annotated" in frames
    assert "<template>" not in frames
