"""The ranking and the layout of the first screen, on profiles whose every figure is known."""

import json
import random
from dataclasses import replace

import pytest
from profiles import HOSTILE, MS, function, traced

from tbprof.analysis.profile_analysis import Analysis
from tbprof.analysis.select import Selection
from tbprof.analysis.user_code import with_user_packages
from tbprof.model import (
    BACKGROUND,
    IMPORTS,
    RUNNING_UNITS,
    Amounts,
    Function,
    KeptUnit,
    KnownServer,
    Note,
    Peer,
    Queue,
    Unit,
    Units,
)
from tbprof.render import chrome_trace
from tbprof.render.first_screen import first_screen
from tbprof.render.style import Style
from tbprof.render.summary import View, summary

SLEEP = Function.builtin("<built-in method time.sleep>")


def library(name, file="frame/work.py"):
    return Function(name, file, 1, f"/env/site-packages/{file}")


def screen(profile):
    return first_screen(Analysis(profile), Style())[0]


def blamed(profile):
    return [(f.kind, f.route, f.function.name, f.time // MS) for f in Analysis(profile).findings]


def in_background(profile, activity=BACKGROUND):
    """What ran outside any route ran beside the server."""

    def moved(item):
        return item if item.label.route else item._replace(label=item.label._replace(activity=activity))

    paths = list(map(moved, profile.paths))
    return replace(profile, calls=list(map(moved, profile.calls)), paths=paths, stacks=paths)


def test_the_whole_screen():
    stacks = [
        ("GET /report", "report;build_table;totals", 600, 2800, 0),
        ("GET /report", "report", 2, 200, 0),
        ("GET /item", [function("item"), function("fetch", 17), SLEEP], 2, 0, 500),
        ("GET /export", "export;build_table;totals", 300, 1400, 0),
    ]
    profile = traced(stacks, {"GET /report": [1500, 1500], "GET /item": [250, 250], "GET /export": [1400]})
    assert screen(replace(profile, again=("--", "gunicorn", "shop:app"), corrected=True)) == [
        "tbprof both: python app.py                            4.9 s, 5 requests, times corrected for tracing",
        "",
        "What is slow",
        "1. GET /report: 2 requests, 3.0 s in all, p50 1.5 s",
        "   2.8 s (93%) in totals, 600 calls                                                         app.py:1",
        "   via report > build_table",
        "   It also slows GET /export (1.4 s)",
        "2. GET /item: 2 requests, 500 ms in all, p50 250 ms",
        "   500 ms (100%) waiting on a sleep in fetch                                               app.py:17",
        "   via item",
        "",
        "Where the time went: requests 100%",
        "Next: tbprof lines --function /srv/app.py:totals -- gunicorn shop:app",
    ]


def test_a_long_chain_keeps_its_handler_and_the_steps_before_the_cause():
    stack = ["handler", *(f"layer_number_{number}" for number in range(60)), "cause"]
    text = summary(Analysis(traced([("GET /", ";".join(stack), 1, 900, 0)], {"GET /": [900]})), View())
    assert "via handler > ... > layer_number_56 > layer_number_57 > layer_number_58 > layer_number_59\n" in text
    assert "in:  app.cause 100%" in text


def test_time_spread_over_small_helpers_goes_to_their_caller():
    stacks = [("GET /", f"view;layout;helper{number}", 1, 100, 0) for number in range(10)]
    assert blamed(traced(stacks, {"GET /": [1000]})) == [("hot", "GET /", "layout", 1000)]


def test_a_librarys_time_goes_to_the_users_function_that_called_it():
    stack = [function("view"), function("load"), library("read_csv", "pandas/io.py"), library("parse", "pandas/c.py")]
    (finding,) = Analysis(traced([("GET /", stack, 1, 900, 0)], {"GET /": [900]})).findings
    assert finding.detail == "900 ms (100%) in load, mostly in io.read_csv"


def test_one_line_is_one_finding_though_a_librarys_step_stands_out_on_only_one_route():
    load, read = function("load"), library("read_csv", "pandas/io.py")
    stacks = [("GET /a", [load, read, library("parse", "pandas/c.py")], 1, 900, 0)]
    stacks += [("GET /b", [load, library(f"part{number}")], 1, 100, 0) for number in range(8)]
    profile = traced(stacks, {"GET /a": [900], "GET /b": [800]})
    profile.paths = [node._replace(site=5) for node in profile.paths]
    assert blamed(profile) == [("hot", "GET /a", "load", 1700)]


def test_a_vendored_library_is_not_the_users_code():
    stack = [function("view"), function("clean", file="_vendor/bleach.py")]
    assert blamed(traced([("GET /", stack, 1, 900, 0)], {"GET /": [900]})) == [("hot", "GET /", "view", 900)]


def test_a_template_is_named_without_a_line():
    stack = [function("view"), function("root", 93, "templates/table.html")]
    line = screen(traced([("GET /", stack, 1, 900, 0)], {"GET /": [900]}))[4]
    assert " ".join(line.split()) == "900 ms (100%) in the template table.html templates/table.html"


def test_an_orms_own_work_is_no_wait_for_the_database():
    stacks = [("GET /", [function("view"), library("instances", "sqlalchemy/orm/loading.py")], 1, 200, 700)]
    profile = traced([("", "setup", 1, 5000, 0), *stacks], {"GET /": [900]})
    assert blamed(profile) == [("hot", "GET /", "view", 900)]


def test_middleware_is_no_part_of_the_way():
    routes = {f"GET /{name}": [300] for name in "abc"}
    profile = traced([(route, f"authorise;view_{route[-1]};work_{route[-1]}", 1, 300, 0) for route in routes], routes)
    assert [finding.remarks for finding in Analysis(profile).findings] == [(f"via view_{name}",) for name in "abc"]


def test_a_known_peer_is_named_with_the_flag_that_helps():
    stack = [function("read_scalars"), library("_UnaryUnaryMultiCallable._blocking", "grpc/_channel.py")]
    profile = traced([("GET /", stack, 1, 1, 899)], {"GET /": [900]})
    profile.peers = [Peer("grpc", "the data server", "Pass --load_fast=false.")]
    (finding,) = Analysis(profile).findings
    assert finding.text.endswith("waiting on the data server in read_scalars; Pass --load_fast=false.")


def test_a_busy_machine_makes_no_wait_of_work():
    stacks = [("GET /", "view;parse", 1, 100, 900), ("GET /", "view;draw", 1, 100, 1400)]
    assert blamed(traced(stacks, {"GET /": [2500]})) == [
        ("hot", "GET /", "draw", 1500),
        ("hot", "GET /", "parse", 1000),
    ]


def test_a_busy_machine_is_told_of():
    lines = screen(traced([("GET /", "view", 1, 100, 300)], {"GET /": [400]}))
    assert lines[1].startswith("! The machine was busy: work took 4.0 times its cpu time")


def test_nor_does_a_burst_of_load_on_one_route_though_a_wait_in_it_still_shows():
    stacks = [
        ("GET /", "view;parse", 1, 50, 1450),
        ("GET /", "view;draw", 1, 50, 950),
        ("GET /", "view;hold", 1, 1, 899),
    ]
    assert blamed(traced([("", "setup", 1, 5000, 0), *stacks], {"GET /": [3400]})) == [
        ("hot", "GET /", "parse", 1500),
        ("hot", "GET /", "draw", 1000),
        ("wait", "GET /", "hold", 899),
    ]


def test_files_fetched_side_by_side_are_one_wait():
    stacks = [("GET /static", [library("send_file")], 10, 4000, 0), ("GET /chart", "chart", 1, 900, 0)]
    profile = traced(stacks, {"GET /chart": [900]})
    profile.units += [Unit(7, 1, "main", "GET /static", 0, 400 * MS, 200, 1)] * 10
    assert blamed(profile) == [("hot", "GET /chart", "chart", 900), ("hot", "GET /static", "send_file", 400)]


def test_so_are_their_waits_in_a_queue_which_has_the_way_to_its_holders_line():
    stacks = [("GET /static", [library("send_file")], 10, 10, 0), ("GET /chart", "chart;load;parse", 1, 900, 0)]
    profile = traced(stacks, {})
    worker = Queue(RUNNING_UNITS, "a worker", "worker")
    profile.units.append(Unit(7, 1, "main", "GET /chart", 0, 900 * MS, 200, 1, entry=worker))
    for turn in range(10):
        delay = (400 + turn) * MS
        unit = Unit(7, 1, "main", "GET /static", 500 * MS, delay + MS, 200, 1)
        profile.units.append(unit._replace(delay=delay, entry=worker, waits=((worker, delay),)))
    (queue,) = [finding for finding in Analysis(profile).findings if finding.kind == "queue"]
    assert (queue.time // MS, queue.gain // MS) == (4045, 408)
    assert queue.remarks[0] == "via chart > load"


def test_a_stream_tops_nothing_and_its_waits_are_idle():
    stacks = [("GET /events", [function("ticks"), SLEEP], 9, 0, 9000), ("GET /chart", "chart", 1, 300, 0)]
    profile = traced(stacks, {"GET /chart": [300]})
    profile.units.append(Unit(7, 1, "main", "GET /events", 0, 9000 * MS, 200, 1, stream=True))
    analysis = Analysis(profile)
    assert [row.name for row in analysis.routes] == ["GET /chart", "GET /events"]
    assert blamed(profile) == [("hot", "GET /chart", "chart", 300)]
    assert analysis.idle.total == 9000 * MS


def test_background_work_gets_a_line_and_is_ranked_only_if_no_route_runs_the_users_code():
    refresh = ("", "refresh;parse", 5, 5000, 0)
    known = in_background(traced([refresh, ("GET /", "view", 1, 300, 0)], {"GET /": [300]}))
    assert blamed(known) == [("hot", "GET /", "view", 300)]
    assert " ".join(screen(known)[-2].split()) == "background: 5.0 s (100%) in parse, 5 calls app.py:1"
    unknown = in_background(traced([refresh, ("GET /", [library("index")], 1, 300, 0)], {"GET /": [300]}))
    assert blamed(unknown)[0] == ("hot", "", "parse", 5000)


@pytest.mark.parametrize("is_client", [True, False])
def test_a_socket_read_is_for_an_answer_only_in_a_program_that_connects(is_client):
    recv, connect = (Function.builtin(f"<method '{name}' of '_socket.socket' objects>") for name in ("recv", "connect"))
    stacks = [("", [function("handle"), function("read_line"), recv], 9, 0, 900), ("", "handle;read_line", 9, 1, 0)]
    profile = in_background(traced([*stacks, *[("", [connect], 1, 1, 0)] * is_client], {"GET /": [9000]}))
    assert Analysis(profile).idle.total == (0 if is_client else 900 * MS)


def test_what_the_users_module_does_on_import_is_named_but_not_what_it_imports():
    body, importer = (
        function("<module>"),
        Function("_find_and_load", "<frozen importlib._bootstrap>", 1, "<frozen importlib._bootstrap>"),
    )
    stacks = [("", [body, function("load_table")], 1, 900, 0), ("", [body, importer, library("<module>")], 1, 2000, 0)]
    assert blamed(in_background(traced(stacks), IMPORTS)) == [("hot", "", "load_table", 900)]


def test_the_users_costliest_function_is_named_below_any_number_of_libraries():
    routes = {f"GET /{number}": [9000] for number in range(20)}
    stacks = [(route, [library(f"view{route[5:]}")], 1, 9000, 0) for route in routes]
    lines = screen(traced([*stacks, ("GET /mine", "mine", 1, 200, 0)], {**routes, "GET /mine": [200]}))
    assert "200 ms (100%) in mine" in lines[-2]


@pytest.mark.parametrize("seed", range(40))
def test_the_screen_always_fits(seed):
    choose = random.Random(seed)

    def name():
        return choose.choice(["a", "x" * 150, "some words " * 12, "/deep/er" * 20, HOSTILE]) + str(choose.randrange(9))

    routes = {f"GET /{name()}": [choose.randrange(1, 9000)] for _ in range(choose.randrange(1, 15))}
    stacks = [
        (route, [function(name(), file=name()) for _ in range(choose.randrange(1, 9))], 3, latencies[0] / 3, 0)
        for route, latencies in routes.items()
        for _ in range(3)
    ]
    profile = replace(traced(stacks, routes), target=name(), again=("--", name()), corrected=False)
    profile.notes = [Note("missing", f"{name()}. {name()}.") for _ in range(choose.randrange(7))]
    lines = screen(profile)
    assert len(lines) <= 25
    assert all(len(line) <= 100 and line.isprintable() for line in lines)
    assert lines[-1].startswith("Next: tbprof ")
    assert any("raw times" in line for line in lines[:3])


def test_the_header_has_tensorboards_whole_folder():
    folder = "/home/someone/projects/experiments/.venv/lib/python3.12/site-packages/tensorboard"
    profile = replace(traced([("", "main", 1, 5, 0)]), target=f"TensorBoard 2.22.0 (installed in {folder}) --logdir=a")
    title, origin = screen(profile)[:2]
    assert (title.split("  ")[0], origin) == ("tbprof both: TensorBoard 2.22.0 --logdir=a", f"installed in {folder}")


def test_a_long_warning_has_one_line_and_is_given_whole_below():
    profile = traced([("", "main", 1, 5, 0)])
    profile.notes = [Note("missing", "Process 7 ended without saving: " + "much is missing, " * 9 + "and more.")]
    lines, below = first_screen(Analysis(profile), Style())
    assert (lines[1], below) == ("! Process 7 ended without saving (see below).", [profile.notes[0].text])


@pytest.mark.parametrize(
    ("server", "traffic", "advised"),
    [
        (KnownServer("TensorBoard", "Pass --tour."), "", True),
        (KnownServer("T", "Pass --tour."), "tour", False),
        (None, "", False),
    ],
)
def test_the_tour_is_advised_only_where_it_helps(server, traffic, advised):
    profile = replace(traced([("", "main", 1, 5, 0)]), known_server=server, traffic=traffic)
    profile.processes[0].served = True
    (warning,) = Analysis(profile).warnings
    assert warning.startswith("No requests were served")
    assert ("Pass --tour" in warning) == advised


def test_a_route_is_selected_with_its_details():
    routes = {"POST /update": [1], "POST /update [table]": [1], "POST /updates": [1]}
    analysis = Analysis(traced([], routes), selection=Selection(route="POST /update"))
    assert [row.name for row in analysis.routes] == ["POST /update", "POST /update [table]"]


def test_a_slow_unit_is_shown_beside_a_usual_one():
    profile = traced([("GET /", "view;draw", 3, 30, 0), ("GET /", "view;reload", 1, 500, 0)], {"GET /": [10, 10, 510]})
    draw, reload = (
        next(n for n, node in enumerate(profile.paths) if node.function.name == f) for f in ("draw", "reload")
    )
    usual, slow = {draw: Amounts(wall=10 * MS)}, {draw: Amounts(wall=10 * MS), reload: Amounts(wall=500 * MS)}
    profile.kept_units = [
        KeptUnit(7, "GET /", 10 * MS, 10 * MS, frozenset(["usual"]), usual),
        KeptUnit(7, "GET /", 20 * MS, 510 * MS, frozenset(["slow"]), slow),
    ]
    section = summary(Analysis(profile), View()).partition("Why the slowest were slow")[2].partition("\n\n")[0]
    assert [" ".join(line.split()) for line in section.splitlines()[1:]] == [
        "GET /: the request at 20 ms took 510.0 ms, p50 10.0 ms",
        "this one a usual one function",
        "510.0 ms 10.0 ms app.view app.py:1",
        "500.0 ms 0.000 ms . app.reload app.py:1",
    ]


@pytest.mark.parametrize(
    ("command", "packages"),
    [
        ("python -m shop serve", ("shop",)),
        ("python /env/bin/gunicorn -k gevent -b localhost:80 shop.wsgi:app", ("shop",)),
        ("python -m gunicorn shop.wsgi", ("shop",)),
        ("python -m flask --app shop run", ("shop",)),
        ("python -m flask run dashboard.py", ()),
        ("python -m gunicorn elsewhere:app", ()),
    ],
)
def test_the_application_is_read_from_the_command(command, packages):
    stack = [library("run", f"{package}/a.py") for package in ("gunicorn", "gevent", "flask", "shop")]
    profile = traced([("GET /", stack, 1, 5, 0)], {"GET /": [5]})
    profile.processes[0].command = command
    assert with_user_packages(profile).user_packages == packages


def test_a_crowded_timeline_keeps_the_slowest_and_says_what_it_lacks(monkeypatch):
    monkeypatch.setattr(chrome_trace, "MOST_UNITS", 100)
    profile = traced([("GET /", "view", 1, 5, 0)], {"GET /": [1] * 700 + [900] + [1] * 299, "GET /rare": [1]})
    profile.units = Units(profile.units)
    events = json.loads(chrome_trace.to_chrome_trace(profile))["traceEvents"]
    requests = [(event["name"], event["dur"]) for event in events if event.get("cat") == "request"]
    assert len(requests) == 100
    assert {("GET /", 900_000), ("GET /rare", 1000)} <= set(requests)
    assert any(event["name"].startswith("The timeline has 100 of 1,001 requests") for event in events)
    assert [row.requests for row in Analysis(profile).routes] == [1000, 1]
