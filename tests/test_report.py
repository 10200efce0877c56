"""The options of `tbprof report`, and the arithmetic behind its rows."""

import pytest
from support import profile_program, refusal, tbprof

from tbprof.analysis.functions import function_rows, sort_rows
from tbprof.analysis.idle import set_aside
from tbprof.analysis.routes import route_rows
from tbprof.model import BACKGROUND, REQUESTS, Amounts, Call, Cost, Edge, Function, Label, Process, Profile, Unit

DECORATED = """
    import functools

    def timed(function):
        @functools.wraps(function)
        def wrapper():
            return function()
        return wrapper

    @timed
    def train(): pass
    @timed
    def test(): pass

    def epoch():
        for _ in range(3):
            train()

    epoch(); test()
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return profile_program("wall", tmp_path_factory.mktemp("report"), DECORATED)


def rows_of(text):
    return [
        (line.split()[0], line.split()[-1])
        for line in text.splitlines()
        if "app.py:" in line and line[0] in " 0123456789"
    ]


def test_a_wrapper_shows_who_reached_it_and_what_it_wrapped(run):
    assert sorted(rows_of(run.text("--callers", "wrapper"))) == [("1", "app.py:1(<module>)"), ("3", "app.py:15(epoch)")]
    assert rows_of(run.text("--callees=wrapper", "--sort=ncalls")) == [
        ("3", "app.py:10(train)"),
        ("1", "app.py:12(test)"),
    ]


def test_a_users_own_file_with_the_name_of_a_reports_is_kept(run, tmp_path):
    def write_report():
        return tbprof("report", run.recording, "--write", cwd=tmp_path).stderr

    (tmp_path / "profile.html").write_text("a template")
    (tmp_path / "profile-lines.txt").write_text("notes")  # this report has no such file
    assert "renamed your profile.html to profile.html.bak" in write_report()
    assert "renamed" not in write_report()
    (tmp_path / ".tbprof").mkdir(exist_ok=True)
    assert "renamed" not in write_report()
    (tmp_path / "profile.html").write_text("another")
    write_report()
    assert {path.name: path.read_text() for path in tmp_path.glob("*.bak")} == {
        "profile.html.bak": "a template",
        "profile.html.2.bak": "another",
        "profile-lines.txt.bak": "notes",
    }


def test_sort_top_and_match(run):
    text = run.text("--sort=ncalls", "--top=2", "--match=app.py")
    assert rows_of(text) == [("4", "app.py:5(timed.<locals>.wrapper)"), ("3", "app.py:10(train)")]
    assert text.count("... [see profile-") == 1
    assert len(run.report("--match=app.py", "--top=1")["functions"]) == 6


@pytest.mark.parametrize(
    "option, message",
    [
        ("--callers=nobody", "no function in this profile is named nobody"),
        ("--route=/x", "--route /x matches nothing"),
        ("--thread=x", "This profile has: main"),
        ("--process=1", "matches no pid or command"),
        ("--activity=x", "is not one of: startup, imports"),
        ("--clock=cpu", "`tbprof cpu` and `tbprof both` record it"),
    ],
)
def test_a_filter_that_finds_nothing_says_what_there_is(option, message, run):
    assert message in refusal("report", option, cwd=run.folder)


def function(name):
    return Function(name, "app.py", 1, "/app.py")


def test_tables_sort_on_the_unrounded_value():
    label = Label(1, "main", BACKGROUND)
    costs = {
        "a": Cost(3, 3, own=Amounts(wall=1)),
        "b": Cost(5, 5, own=Amounts(wall=2)),
        "c": Cost(4, 4, own=Amounts(wall=1)),
    }
    profile = Profile("wall", ("wall",), calls=[Call(label, function(name), cost) for name, cost in costs.items()])
    assert [row.function.name for row in sort_rows(function_rows(profile, "wall"), "tottime-percall")] == [
        "b",
        "a",
        "c",
    ]


def test_the_first_call_is_kept_out_of_the_percentiles():
    requests = [Unit(1, 1, "t", "GET /", 1000 - latency, latency, 200, 2) for latency in range(1, 101)]
    (row,) = route_rows(Profile("wall", ("wall",), units=[*requests, Unit(1, 1, "t", "GET /", 0, 5000, 500, 0)]))
    assert (row.requests, row.errors, row.size, row.total, row.first) == (101, 1, 200, 10050, 5000)
    assert [row.percentile(percent) for percent in (50, 95, 99, 100)] == [50, 95, 99, 100]


def test_a_wait_is_idle_only_outside_requests_and_only_in_a_server():
    sleep, loop, handler = Function.builtin("<built-in method time.sleep>"), function("loop"), function("handler")
    profile = Profile("wall", ("wall",), processes=[Process(1, 0, "", served=True)])
    for label, caller, time in (
        (Label(1, "a", BACKGROUND), loop, 900),
        (Label(1, "b", REQUESTS, "GET /"), handler, 50),
    ):
        waited = Cost(1, 1, own=Amounts(wall=time), total=Amounts(wall=time))
        profile.calls += [
            Call(label, caller, Cost(1, 1, own=Amounts(wall=1), total=Amounts(wall=time + 1))),
            Call(label, sleep, waited),
        ]
        profile.edges.append(Edge(label, caller, sleep, waited))
    idle = set_aside(profile, "wall")
    assert idle.by_function == {sleep: 900}
    assert {row.function: row.cumtime for row in function_rows(idle.busy, "wall")} == {sleep: 50, handler: 51}
    profile.processes[0].served = False
    assert set_aside(profile, "wall").total == 0
