"""`tbprof diff`. test_html.py has its page."""

import json
import re
import subprocess
from dataclasses import replace

import pytest
from profiles import MS, function, shop, traced
from support import PYTHON, ROOT, profile_program, refusal, tbprof, write_program

from tbprof.analysis.diff import Diff
from tbprof.analysis.diff_flame import diff_flame
from tbprof.analysis.matching import match_functions
from tbprof.analysis.profile_analysis import Analysis
from tbprof.model import REQUESTS, Function, Label, Query
from tbprof.render.diff import diff_text
from tbprof.render.diff_json import diff_json
from tbprof.render.style import Style

BEFORE = """
    class Plugin:
        def work(self):
            for _ in range(5):
                helper()

    def helper(): pass
    def dropped(): pass

    Plugin().work(); dropped()
"""
AFTER = "\n\n" + BEFORE.replace("range(5)", "range(2)").replace("dropped", "added")


@pytest.fixture(scope="module")
def checkouts(tmp_path_factory):
    """Two checkouts of a program, each with a pstats file, and recorded in turn into the folder above."""
    folder = tmp_path_factory.mktemp("diff")
    for name, source in (("before", BEFORE), ("after", AFTER)):
        path = write_program(folder / name, source)
        profile_program("wall", folder / name, source, "--out=..")
        subprocess.run([PYTHON, "-m", "cProfile", "-o", folder / f"{name}.pstats", path], check=True)
    return folder


def diff_of(old, new):
    return Diff(Analysis(old), Analysis(new))


def own_times(diff):
    return {row.function.name: tuple(round(time / MS, 6) for time in row.tottime) for row in diff.functions}


@pytest.mark.parametrize("runs", [(), ("before.pstats", "after.pstats"), ("before.pstats", ".")])
def test_functions_match_across_checkouts_moved_lines_and_profilers(checkouts, runs):
    document = json.loads(tbprof("diff", "--json", "--match=app.py", *runs, cwd=checkouts).stdout)
    rows = {row["name"].rpartition(".")[2]: row for row in document["functions"]}
    assert {name: (row["ncalls"], row["only_in"]) for name, row in rows.items()} == {
        "helper": ({"old": 5, "new": 2}, None),
        "dropped": ({"old": 1, "new": 0}, "old"),
        "added": ({"old": 0, "new": 1}, "new"),
        **{name: ({"old": 1, "new": 1}, None) for name in ("<module>", "Plugin", "work")},
    }
    assert (rows["helper"]["old_line"], rows["helper"]["line"]) == (7, 9)
    assert any("modes differ (pstats and wall)" in warning for warning in document["warnings"]) == ("." in runs)


def test_refusals(checkouts, tmp_path):
    assert "a diff needs two runs, and .tbprof has none" in refusal("diff", cwd=tmp_path)
    assert "give both OLD and NEW" in refusal("diff", "before.pstats", cwd=checkouts)
    assert "gone does not exist" in refusal("diff", "gone", ".", cwd=checkouts)
    assert "-wall: this profile has no cpu time" in refusal("diff", "--clock=cpu", cwd=checkouts)
    assert "nothing to compare" in refusal("diff", "--activity=requests", cwd=checkouts)
    profile_program("cpu", tmp_path, BEFORE)
    assert "cannot compare wall time" in refusal("diff", checkouts, ".", cwd=tmp_path)


def test_a_run_with_two_clocks_meets_the_other_on_its_own(tmp_path):
    profile_program("both", tmp_path, BEFORE)
    profile_program("cpu", tmp_path, BEFORE)
    text = tbprof("diff", cwd=tmp_path).stdout
    assert text.startswith("tbprof diff (cpu time)\n")
    assert "The modes differ (both and cpu)" in text


def test_the_text():
    old = traced([("GET /a", "serve;slow", 4, 40, 0), ("GET /a", "serve", 2, 2, 0)], {"GET /a": [30, 20]})
    new = traced(
        [("GET /a", "serve;slow", 1, 10, 0), ("GET /a", "serve;fresh", 2, 3, 0), ("GET /a", "serve", 2, 2, 0)],
        {"GET /a": [9, 5]},
    )
    diff = diff_of(old, new)
    text = diff_text(diff, diff.functions, Style(), top=2)
    assert re.sub(r"1\. GET /a: .*\n.* in fresh .*", "...in fresh...", text) == TEXT


TEXT = """\
tbprof diff (wall time)
old: run   requests: 2   python app.py
new: run   requests: 2   python app.py

                             old      new    change
latency of all requests  50.0 ms  14.0 ms  -36.0 ms  -72%
busy time                42.0 ms  15.0 ms  -27.0 ms  -64%
calls                          6        5        -1  -17%

What changed (each function with the library code that it calls)
1. slow: 40.0 ms -> 10.0 ms, -30.0 ms                                                       app.py:1
   GET /a; calls 4 -> 1, from serve

Findings that came
...in fresh...

Routes by change in time (median latency, with the profiler's overhead)
    old     new    change          requests    calls per request  route
20.0 ms  5.0 ms  -15.0 ms  -75%           2             3 -> 2.5  GET /a

Functions by change in own time
     old      new    change          with callees    calls  function
 40.0 ms  10.0 ms  -30.0 ms  -75%        -30.0 ms   4 -> 1  app.py:1(slow)
0.000 ms   3.0 ms   +3.0 ms               +3.0 ms   0 -> 2  app.py:1(fresh) [only in new]

Functions by change in calls
  old    new    change        function
    4      1        -3  -75%  app.py:1(slow)
    0      2        +2        app.py:1(fresh) [only in new]

Times vary from run to run, so one pair proves little. `tbprof compare` gives a verdict.
"""


def served(requests, cost_of_slow=10):
    stacks = [("", "start", 1, sum(requests.values()), 0)]
    for route, count in requests.items():
        stacks.append((route, f"serve;{route[5:]}", count, count * (cost_of_slow if "slow" in route else 1), 0))
    return traced(stacks, {route: [1] * count for route, count in requests.items()})


def test_more_traffic_in_another_mix_is_no_change():
    diff = diff_of(
        served({"GET /slow": 1, "GET /quick": 3}), served({"GET /slow": 70, "GET /quick": 7, "GET /other": 9})
    )
    assert diff.per_request
    assert own_times(diff) == {"slow": (2.5, 2.5), "quick": (0.75, 0.75), "serve": (0, 0)}
    assert diff_text(diff, diff.functions, Style(), 9).count("No change.") == 2
    assert [(row.route.name, row.requests, row.first_only) for row in diff.routes] == [
        ("GET /quick", (3, 7), False),
        ("GET /slow", (1, 70), True),
        ("GET /other", (0, 9), False),
    ]


def test_a_slowdown_shows_through_less_traffic():
    diff = diff_of(served({"GET /slow": 10, "GET /quick": 10}), served({"GET /slow": 1, "GET /quick": 4}, 30))
    assert own_times(diff)["slow"] == (5, 15)
    tree = diff_flame(diff).tree
    assert [tree.totals(side)[0] for side in ("old", "new")] == [5.5 * MS, 15.5 * MS] == list(diff.time)


def test_runs_with_no_route_in_common_are_warned_of():
    diff = diff_of(served({"GET /slow": 1}), served({"GET /quick": 1}))
    assert (diff.per_request, own_times(diff)["slow"]) == (False, (10, 0))
    assert [warning[:19] for warning in diff.warnings] == ["The traffic differs"]


def test_idling_for_longer_is_no_change():
    stack = [function("main"), Function.builtin("<built-in method time.sleep>")]
    old, new = (traced([("", stack, 1, 0, idle), ("", "main", 1, 4, 0)], {"GET /": [1]}) for idle in (10, 5000))
    assert diff_of(old, new).time == (4 * MS, 4 * MS)


def test_a_route_that_began_to_fail_is_not_simply_faster():
    new = shop()
    new.units[0] = new.units[0]._replace(status=500)
    assert diff_of(shop(), new).warnings == [
        "GET /cart failed 0 of 2 times in the old run and 1 of 2 in the new, so it did different work."
    ]


def test_a_sampler_has_no_calls_to_compare():
    diff = diff_of(shop(), replace(shop(), mode="sample", sample_interval=MS))
    assert {diff.calls, *(row.calls for row in diff.functions), *(row.calls for row in diff.routes)} == {None}
    assert "by change in calls" not in diff_text(diff, diff.functions, Style(), 9)


SLEEPER = """
    import sys, time
    from tbprof.middleware import WSGIMiddleware

    def culprit():
        time.sleep(0.001)
        time.sleep({seconds})

    def innocent():
        time.sleep(0.03)

    def app(environ, start_response):
        culprit()
        innocent()
        return []

    {start}
"""


@pytest.mark.parametrize(
    "mode, start, route", [("wall", "app(0, 0)", None), ("both", "WSGIMiddleware(app)({'PATH_INFO': '/'}, 0)", "GET /")]
)
def test_the_culprit_is_the_users_function_and_not_the_builtin(mode, start, route, tmp_path):
    for seconds in (0.05, 0.5):
        profile_program(mode, tmp_path, SLEEPER.format(seconds=seconds, start=start))
    document = json.loads(tbprof("diff", "--json", cwd=tmp_path).stdout)
    (culprit,) = [row for row in document["culprits"] if row["function"] == "culprit"]
    assert (culprit["file"], culprit["line"], culprit["route"]) == ("app.py", 7, route)
    assert "time.sleep" in culprit["callee"]
    assert culprit["seconds"]["old"] >= 0.05
    assert culprit["seconds"]["new"] >= 0.5
    assert not [row for row in document["culprits"] if "sleep" in row["function"]]


def test_the_culprit_of_memory_recordings_is_in_bytes(tmp_path):
    pytest.importorskip("memray")
    source = "import copy\ndef grown(): return copy.copy(bytearray({}))\ndef same(): return bytes(3_000_000)\n"
    for size in (1_000_000, 9_000_000):
        profile_program("memory", tmp_path, source.format(size) + "import sys; sys.kept = grown(), same()")
    (culprit,) = json.loads(tbprof("diff", "--json", cwd=tmp_path).stdout)["culprits"]
    assert (culprit["function"], culprit["seconds"]) == ("grown", None)
    assert culprit["bytes"] == pytest.approx({"old": 1_000_000, "new": 9_000_000}, rel=0.05)


def rerun(helper_calls, library_time=30):
    """Start-up, then two reruns of a script that calls a helper and, through a wrapper, a library."""
    script, wrapper = function("script"), function("cached.<locals>.wrapper")
    library = Function("merge", "pandas/merge.py", 9, "/env/site-packages/pandas/merge.py")
    stacks = [("", "setup", 1, 10 * helper_calls, 0), ("rerun app.py", [script], 2, 20, 0)]
    stacks += [("rerun app.py", [script, wrapper, function("table"), library], 2, library_time, 0)]
    stacks += [("rerun app.py", "script;helper", helper_calls, 5 * helper_calls, 0)]
    profile = traced(stacks, {"rerun app.py": [(20 + library_time + 5 * helper_calls) / 2] * 2})
    return replace(profile, units=[unit._replace(kind="rerun") for unit in profile.units])


def test_what_users_waited_for_comes_first_and_more_calls_lead_to_their_caller():
    diff = diff_of(rerun(2), rerun(40, library_time=90))
    assert [(row.function.name, row.old / MS, row.new / MS) for row in diff.culprits] == [
        ("helper", 10, 200),
        ("table", 30, 90),
        ("setup", 20, 400),
    ]
    text = diff_text(diff, diff.functions, Style(), 9)
    assert "\n   rerun app.py; calls 2 -> 40, from script\n" in text
    assert "\n   rerun app.py; mostly in merge.merge\n" in text
    assert "latency of all reruns" in text
    assert "request" not in text


def test_a_finding_does_not_go_because_another_grew():
    diff = diff_of(rerun(2), rerun(80))
    assert "table" in {finding.function.name for finding in diff.old.analysis.findings}
    assert "table" not in {finding.function.name for finding in diff.new.analysis.findings}
    assert [(finding.kind, finding.function.name) for finding in diff.findings_came] == [("hot", "helper")]
    assert diff.findings_went == []


def test_a_fault_that_was_mended_went_and_one_that_only_moved_did_not():
    def asking(line, times):
        books = function("books", line)
        profile = traced([("GET /", [books], 1, 100, 0)], {"GET /": [100]})
        query = Query(Label(7, "", REQUESTS, "GET /"), "SELECT ?", books, 1, times, times, times * MS // 10, MS // 10)
        return replace(profile, queries=[query])

    mended, moved = diff_of(asking(1, 200), asking(1, 1)), diff_of(asking(1, 200), asking(8, 200))
    assert [finding["kind"] for finding in json.loads(diff_json(mended, []))["findings"]["went"]] == ["repeated-query"]
    assert "Findings that went\n1. GET /: the same query 200 times a request" in diff_text(mended, [], Style(), 9)
    assert mended.findings_came == moved.findings_came == moved.findings_went == []


def test_raw_times_against_corrected_ones_are_warned_of(checkouts):
    raw, corrected = (replace(shop(), corrected=corrected) for corrected in (False, True))
    assert diff_of(raw, raw).warnings == diff_of(corrected, corrected).warnings == []
    assert diff_of(corrected, raw).warnings[0].startswith("The new run's times are raw and the old run's are corrected")
    released = ROOT / "tests" / "data" / "format-1" / "wall"
    document = json.loads(tbprof("diff", "--json", released, ".", cwd=checkouts).stdout)
    assert (document["old"]["corrected"], document["new"]["corrected"]) == (False, True)
    assert any(warning.startswith("The old run's times are raw") for warning in document["warnings"])


def test_namesakes_follow_the_function_above_them():
    old = [function("f", 10), function("<lambda>", 12), function("<lambda>", 15)]
    new = [function("<lambda>", 3), function("f", 20), function("<lambda>", 22), function("<lambda>", 25)]
    assert {a.line: b.line for a, b in match_functions(old, new).items()} == {10: 20, 12: 22, 15: 25}


def test_files_match_by_their_longest_unambiguous_ending():
    old = [function("f", file=f"/one/{file}") for file in ("a/util.py", "b/util.py", "a/__init__.py", "c/__init__.py")]
    new = [
        function("f", file=f"/two/x/{file}") for file in ("b/util.py", "a/util.py", "a/__init__.py", "d/__init__.py")
    ]
    assert {a.file: b.file for a, b in match_functions(old, new).items()} == {
        f"/one/{file}": f"/two/x/{file}" for file in ("a/util.py", "b/util.py", "a/__init__.py")
    }
