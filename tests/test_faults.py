"""Each detector on real programs that have its fault, beside look-alikes that do not. Stopwatches give the seconds.

The quick suite analyses saved runs. New runs test the recording too, and need a quiet machine.
"""

import json
import re
import sys

import pytest
from saved_runs import FAULTS, saved_run
from support import PYTHON, record

GENERAL = ("hot", "wait")
SAVED = "saved"
SLOW_AND_ALONE = (pytest.mark.heavy, pytest.mark.real_time)


class Diagnosis:
    def __init__(self, mode, folder, program, *arguments):
        if mode == SAVED:
            self.run, source = saved_run(program, folder), folder / program
        else:
            self.run, source = record(mode, "--", PYTHON, FAULTS / program, *arguments, cwd=folder), FAULTS / program
        self.measured = json.loads(re.search(r"MEASURED (.*)", self.run.stdout)[1])
        assert self.measured["client's exit code"] == 0
        self.findings = self.run.report()["findings"]
        self._source = source.read_text().splitlines()

    def of_kind(self, kind):
        """By path. One that belongs to no route is under ""."""
        found = [f for f in self.findings if f["kind"] == kind]
        by_path = {(f["route"] or "").removeprefix("GET "): f for f in found}
        assert len(by_path) == len(found), found
        return by_path

    def code_at(self, finding):
        return self._source[finding["line"] - 1].strip()


def modes(marks_of_wall=SLOW_AND_ALONE):
    others = (pytest.param(mode, marks=SLOW_AND_ALONE) for mode in ("both", "sample"))
    return [SAVED, pytest.param("wall", marks=marks_of_wall), *others]


def diagnosed(program, **marks):
    @pytest.fixture(scope="module", params=modes(**marks))
    def diagnosis(request, tmp_path_factory):
        return Diagnosis(request.param, tmp_path_factory.mktemp("faults"), program)

    return diagnosis


# Each version of Python hands the GIL over in its own way.
holders = diagnosed("gil_holders.py", marks_of_wall=[pytest.mark.every_python, pytest.mark.real_time])
heap = diagnosed("large_heap.py")
blockers = diagnosed("loop_blockers.py")
uneven = diagnosed("uneven_requests.py")


def about(seconds):
    return pytest.approx(seconds, rel=0.25, abs=0.05)


def test_only_those_who_wait_for_the_gil_get_the_finding(holders):
    assert set(holders.of_kind("gil")) == {"/ping", "/beside-report", "/beside-c-call"}
    assert {finding["kind"] for finding in holders.findings} <= {"gil", *GENERAL}


@pytest.mark.parametrize(
    ("path", "holder", "function"),
    [
        ("/ping", "thread loader", "parse_events"),
        ("/beside-report", "GET /report", "add_up"),
        ("/beside-c-call", "thread maths", "big_power"),
    ],
)
def test_the_gils_holder_is_named_with_its_code(holders, path, holder, function):
    finding = holders.of_kind("gil")[path]
    assert f"held by {holder}" in finding["text"]
    assert finding["function"] == function


def test_a_long_c_call_is_timed_and_its_line_is_given(holders):
    finding = holders.of_kind("gil")["/beside-c-call"]
    assert finding["seconds"] == about(holders.measured["power"] - 0.05)
    assert holders.code_at(finding).startswith("pow(")


def test_the_holder_is_still_named_when_the_report_is_of_one_route(holders):
    [finding] = [f for f in holders.run.report("--route", "/ping")["findings"] if f["kind"] == "gil"]
    unfiltered = holders.of_kind("gil")["/ping"]
    assert (finding["holder"], finding["line"]) == ("thread loader", unfiltered["line"])
    assert finding["seconds"] == about(unfiltered["seconds"])


@pytest.fixture(scope="module")
def rivals(tmp_path_factory):
    return Diagnosis(SAVED, tmp_path_factory.mktemp("faults"), "rival_routes.py")


def test_routes_that_hold_up_one_another_are_one_finding(rivals):
    (finding,) = rivals.of_kind("gil").values()
    assert sorted(finding["routes"]) == ["GET /chart", "GET /table"]
    assert "More processes" in finding["advice"]


def test_what_later_requests_pay_too_is_no_cost_of_being_first(rivals):
    assert not rivals.of_kind("first-call")


def test_collections_are_told_from_the_function_that_allocates(heap):
    found = heap.of_kind("gc")
    assert set(found) == {"/rows", "/bystander"}
    assert (found["/rows"]["function"], found["/rows"]["seconds"]) == ("make_rows", about(heap.measured["rows"]))
    assert "/rows" not in heap.of_kind("outlier")


def test_another_threads_collection_is_no_fight_over_the_gil(heap):
    finding = heap.of_kind("gc")["/bystander"]
    assert (finding["function"], finding["seconds"]) == ("tidy_up", about(heap.measured["tidy"]))
    assert not heap.of_kind("gil")


def test_only_calls_that_hold_a_shared_loop_get_the_finding(blockers):
    assert set(blockers.of_kind("blocked-loop")) == {"/export", "/compute", "/brief", "/several", "/locked", ""}
    # /status is slow now and then, through no fault of its own.
    assert {finding["kind"] for finding in blockers.findings} <= {"blocked-loop", *GENERAL}


@pytest.mark.parametrize(
    ("path", "function", "doing"),
    [
        ("/export", "write_csv", "waiting on a sleep"),
        ("/compute", "crunch", "computing"),
        ("/brief", "look_up", "waiting on a sleep"),
        ("/several", "gather_facts", "waiting on a sleep"),
        ("/locked", "take_turn", "waiting"),
        ("", "refresh", "waiting on a sleep"),
    ],
)
def test_the_blocking_call_is_named_and_timed(blockers, path, function, doing):
    finding = blockers.of_kind("blocked-loop")[path]
    # No profile hook hears of `with lock:`, but the sampler sees it.
    assert re.search(f"{doing}( on a lock)? in {function}", finding["text"])
    # The stopwatch of work would also have the time without a core.
    assert finding["seconds"] == about(0.3 if doing == "computing" else blockers.measured[path[1:] or function])


def test_those_held_up_by_a_blocked_loop_are_named(blockers):
    found = blockers.of_kind("blocked-loop")
    assert "held up GET /status" in found["/export"]["text"]
    assert "held up" not in found["/compute"]["text"]
    assert blockers.code_at(found["/export"]) == "time.sleep(0.2)"


def test_outliers_are_put_down_to_what_the_usual_request_did_not_do(uneven):
    assert {path: finding["function"] for path, finding in uneven.of_kind("outlier").items()} == {
        "/item/<int:number>": "fetch_prices",
        "/table/<int:count>": "format_rows",
        "/settings/<int:number>": "read_settings",
        "/thumbnail/<key>": "thumbnail",
    }


def test_outliers_are_counted_and_timed_also_beyond_the_few_that_are_kept(uneven):
    found = uneven.of_kind("outlier")
    table = found["/table/<int:count>"]
    assert table["text"].startswith("6 of 30 requests")
    assert "100 times the usual size" in table["text"]
    assert table["seconds"] == about(6 * 0.2)
    assert found["/item/<int:number>"]["seconds"] == about(0.6)
    # The first request missed the cache too, as later ones did.
    assert found["/thumbnail/<key>"]["text"].startswith("3 of 12 requests")


def test_a_route_that_is_always_slow_or_was_asked_once_has_no_first_call_cost(uneven):
    assert set(uneven.of_kind("first-call")) == {"/plot", "/once", "/search", "/predict"}


@pytest.mark.parametrize(
    ("path", "doing", "code", "seconds"),
    [
        ("/plot", "importing plotting in draw", "import plotting", 0.2),
        ("/once", "importing maps in once", 'return importlib.import_module("maps").NAME', 0.2),
        ("/search", "compiling regular expressions in find_words", 'return str(re.search(PATTERN, "text"))', None),
        ("/predict", "waiting on a sleep in load_model", "time.sleep(0.6)", 0.6),
    ],
)
def test_what_only_the_first_call_paid_for_is_named(uneven, path, doing, code, seconds):
    finding = uneven.of_kind("first-call")[path]
    assert doing in finding["text"]
    assert uneven.code_at(finding) == code
    assert seconds is None or finding["seconds"] == about(seconds)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux counts a thread's switches")
@pytest.mark.parametrize("mode", modes())
def test_a_request_that_lost_its_core_is_no_first_call_outlier_or_wait(mode, tmp_path):
    diagnosis = Diagnosis(mode, tmp_path, "load_bursts.py")
    assert {finding["kind"] for finding in diagnosis.findings} == {"hot"}
    if mode != "wall":
        [compute] = [row for row in diagnosis.run.report()["functions"] if row["name"] == "compute"]
        assert 0.5 < compute["core_cumtime"] / diagnosis.measured["off the cpu"] < 1.05


@pytest.mark.heavy
def test_the_cpu_clock_knows_no_waits(tmp_path):
    assert {finding["kind"] for finding in Diagnosis("cpu", tmp_path, "loop_blockers.py").findings} == {"hot"}


@pytest.mark.heavy
@pytest.mark.real_time
@pytest.mark.parametrize(("mode", "server"), [("wall", "asgi"), ("both", "wsgi")])
def test_a_healthy_application_gets_no_alarm(mode, server, tmp_path):
    assert {finding["kind"] for finding in Diagnosis(mode, tmp_path, "healthy.py", server, 8).findings} == {*GENERAL}
