"""Recordings of every released format open whole, and damaged input gets one clear message."""

import gc
import gzip
import json
import marshal
import random
import shutil
import subprocess

import pytest
from support import CASES, PYTHON, ROOT, Report, refusal, tbprof

from tbprof import report
from tbprof.analysis.profile_analysis import Analysis
from tbprof.errors import UserError
from tbprof.recording import store
from tbprof.recording.load import load
from tbprof.recording.paths import Shortener
from tbprof.render.summary import View

VERSION_1 = ROOT / "tests" / "data" / "format-1"
VERSION_2 = ROOT / "tests" / "data" / "format-2"
VERSION_3 = ROOT / "tests" / "data" / "format-3"


def reported(*runs, cwd):
    return Report(json.loads(tbprof("report", "--json", *runs, cwd=cwd).stdout))


def within(expected, actual):
    """Later releases may add keys."""
    if isinstance(expected, dict):
        return all(within(value, actual[key]) for key, value in expected.items())
    if isinstance(expected, list):
        return len(expected) == len(actual) and all(map(within, expected, actual))
    return expected == actual


def as_json(recording):
    return Report(json.loads(report.describe(Analysis(load(recording)), View(), as_json=True)))


@pytest.mark.parametrize("mode", ["wall", "cpu", "both", "sample", "lines", "memory"])
def test_format_2_opens_whole(mode):
    expected, actual = json.loads((VERSION_2 / f"{mode}.json").read_text()), as_json(VERSION_2 / mode)
    assert expected["routes"][0]["count"] == 6
    assert within(expected, {**actual, "functions": [row for row in actual["functions"] if row["file"] == "app.py"]})


@pytest.mark.parametrize("name, options", [("whole", ()), ("window", ("--since=4s",))])
def test_format_3_opens_with_its_totals_and_by_windows(name, options, tmp_path):
    expected = json.loads((VERSION_3 / f"{name}.json").read_text())
    actual = reported(VERSION_3 / "sample", *options, cwd=tmp_path)
    assert within(expected, {**actual, "functions": [row for row in actual["functions"] if row["file"] == "app.py"]})
    assert (actual["findings"][0]["kind"], actual["findings"][0]["function"]) == ("hanging", "wait_for_ever")
    assert (actual.route_counts() == {"GET /item": 4000, "GET /stuck": 1}) == (name == "whole")


def test_the_totals_keep_a_samplers_lines():
    profile = Analysis(load(VERSION_3 / "sample")).profile
    asleep = sum(
        each.total["wall"] for each in profile.line_times if (each.function.name, each.line) == ("application", 20)
    )
    assert asleep >= 4000 * 5_000_000


@pytest.mark.parametrize(
    "recording, kind, function",
    [
        (VERSION_1 / "wall", "wait", "work"),
        (VERSION_1 / "both", "wait", "work"),
        (VERSION_1 / "sample", "wait", "work"),
        (VERSION_2 / "wall", "outlier", "application"),
        (VERSION_2 / "both", "outlier", "application"),
        (VERSION_2 / "sample", "wait", "application"),
        (VERSION_2 / "memory", "memory", "application"),
    ],
)
def test_an_old_recording_gets_a_diagnosis(recording, kind, function):
    top = as_json(recording)["findings"][0]
    assert (top["kind"], top["function"], top["file"]) == (kind, function, "app.py")


@pytest.mark.parametrize("mode", ["wall", "cpu", "both", "sample", "lines"])
def test_format_1_opens_whole(mode, tmp_path):
    expected = json.loads((VERSION_1 / f"{mode}.json").read_text())
    assert expected["routes"][0]["count"] == 3
    assert within(expected, reported(VERSION_1 / mode, cwd=tmp_path))


def test_runs_are_merged_unless_they_were_measured_differently(tmp_path):
    twice = reported(VERSION_1 / "wall", VERSION_1 / "wall", cwd=tmp_path)
    assert (twice.calls("work"), twice.route_counts()) == (18, {"GET /item/<id>": 6})
    assert "cannot merge" in refusal("report", VERSION_1 / "wall", VERSION_1 / "cpu", cwd=tmp_path)


def test_the_files_can_be_made_again(tmp_path):
    tbprof("report", VERSION_1 / "both", "--write", cwd=tmp_path)
    assert {path.name for path in tmp_path.glob("profile*")} == set(report.FILES) - {"profile-lines.txt"}


def test_reporting_leaves_the_collector_on(tmp_path):
    report.write_files(Analysis(report.load_runs([VERSION_1 / "wall"], tmp_path)), tmp_path)
    assert gc.isenabled()


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(VERSION_1 / "both", tmp_path / "run")


def process_file(folder):
    return min(folder.glob("[0-9]*.jsonl"))


def test_a_run_is_still_going_before_any_process_has_written(copy):
    for path in copy.glob("[0-9]*.jsonl"):
        path.write_text("")
    (copy / "run.jsonl").write_text((copy / "run.jsonl").read_text().splitlines(keepends=True)[0])
    with store.marked_live(copy):
        assert "The run is still going. It has saved no function figures yet." in as_json(copy)["warnings"]


def test_a_torn_last_line_is_ignored(copy):
    process_file(copy).write_bytes(process_file(copy).read_bytes()[:-9])
    torn = reported(copy, cwd=copy)
    assert torn.calls("work") == 9
    assert torn.warns("ended without saving")


def test_the_longest_of_very_many_collections_are_kept(copy):
    rows = [["gc", "generation 0", 1, 10**15 + number, number, "", 0, ""] for number in range(25_000)]
    before = load(copy)
    with process_file(copy).open("a") as file:
        file.writelines(json.dumps({"type": "events", "rows": rows[part::5]}) + "\n" for part in range(5))
    after = load(copy)
    assert len(after.events) + after.collections_left_out == len(before.events) + 25_000
    assert sum(event.kind == "gc" for event in after.events) == 10_000
    assert set(range(15_100, 25_000)) <= {event.duration for event in after.events}


def test_a_recording_saved_again_on_windows_is_the_same(copy):
    before = reported(copy, cwd=copy)
    for path in copy.glob("*.jsonl"):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    assert reported(copy, cwd=copy) == before


@pytest.mark.parametrize(
    "damage, message",
    [
        (lambda run: (run / "run.jsonl").write_text(""), "run.jsonl: it is empty"),
        (lambda run: (run / "run.jsonl").unlink(), "is not a recording"),
        (lambda run: (run / "run.jsonl").write_text('{"type":"run","version":4}\n'), "format version 4"),
        (lambda run: process_file(run).write_text("[" * 100_000 + "\n"), "line 1: this is not JSON"),
        (lambda run: process_file(run).write_text('{"type":"process"}\n'), "line 1: its process record has no valid"),
    ],
)
def test_a_damaged_recording_is_named(damage, message, copy):
    damage(copy)
    assert message in refusal("report", copy, cwd=copy)


@pytest.mark.parametrize(
    "content, message",
    [
        (b"", "it is empty"),
        (marshal.dumps({}), "it lists no functions"),
        (marshal.dumps({("a", 1, "f"): (1, 1, 0.0, 0.0, {})})[:-5], "it is cut short"),
        (marshal.dumps({("a", 1, "f"): (1, 1, float("nan"), 0.0, {})}), "other than counts and times"),
        (b"(\xff\xff\xff\x7f", "it is cut short"),
        (b")\x01" * 10_000, "nested too deeply"),
        (b"   ncalls  tottime", "other than profile data"),
    ],
)
def test_a_damaged_pstats_file_is_named(content, message, tmp_path):
    (tmp_path / "bad.pstats").write_bytes(content)
    assert message in refusal("report", "bad.pstats", cwd=tmp_path)


def test_nothing_to_report(tmp_path):
    assert "no recording in" in refusal("report", cwd=tmp_path)
    assert "does not exist" in refusal("report", "nowhere", cwd=tmp_path)


@pytest.mark.parametrize(
    "recorder",
    [
        "import cProfile; cProfile.run('main()', 'out.pstats')",
        "import yappi; yappi.start(); main(); yappi.get_func_stats().save('out.pstats', 'pstat')",
    ],
    ids=["cProfile", "yappi"],
)
def test_other_profilers_pstats_files(recorder, tmp_path):
    subprocess.run(
        [PYTHON, "-c", f"from recursion import main; {recorder}"],
        cwd=tmp_path,
        env={"PYTHONPATH": CASES, "PYTHONDONTWRITEBYTECODE": "1"},
    )
    work = reported("out.pstats", cwd=tmp_path).function("work")
    assert (work["ncalls"], work["primitive_calls"]) == (30, 3)
    assert "30/3" in tbprof("report", "out.pstats", cwd=tmp_path).stdout


ODD_VALUES = [None, True, -1, 0, 7, 2**62, 10**400, 0.5, float("inf"), "", "\ud800\n", "main", [], [[]], {}]


def with_one_value_changed(value, choose):
    if isinstance(value, dict | list) and value and choose.random() < 0.93:
        key = choose.choice(list(value) if isinstance(value, dict) else range(len(value)))
        value[key] = with_one_value_changed(value[key], choose)
        return value
    return choose.choice(ODD_VALUES)


def with_bytes_changed(data, choose):
    start = choose.randrange(len(data))
    return data[:start] + choose.randbytes(choose.choice([0, 1, 1, 4])) + data[start + choose.choice([1, 1, 4, 99]) :]


def mutate(data, choose):
    lines = data.splitlines()
    index = choose.randrange(len(lines))
    kind = choose.random()
    if kind < 0.15:
        return with_bytes_changed(data, choose)
    if kind < 0.3:
        lines[index] = choose.choice([b"", *lines])
    else:
        lines[index] = json.dumps(with_one_value_changed(json.loads(lines[index]), choose)).encode()
    return b"\n".join(lines) + b"\n"


def opens(path, out):
    """Anything but a report or a UserError fails the test."""
    try:
        analysis = Analysis(load(path))
        report.write_files(analysis, out)
        report.describe(analysis, View())
        report.describe(analysis, View(), as_json=True)
    except UserError:
        return False
    return True


@pytest.mark.parametrize(
    "name",
    [
        *(f"format-1/{mode}" for mode in ("wall", "both", "sample", "lines")),
        *(pytest.param(f"format-2/{mode}", marks=pytest.mark.heavy) for mode in ("wall", "both", "sample", "memory")),
        pytest.param("format-3/sample", marks=pytest.mark.heavy),
    ],
)
def test_fuzzed_recordings(name, tmp_path):
    choose, folder, outcomes = random.Random(name), shutil.copytree(VERSION_1.parent / name, tmp_path / "run"), set()
    for _ in range(150 if name.startswith("format-1") else 50):
        path = choose.choice(sorted(path for path in folder.iterdir() if path.is_file() and path.stat().st_size))
        original = path.read_bytes()
        unpack, pack = (gzip.decompress, gzip.compress) if path.suffix == ".gz" else (bytes, bytes)
        path.write_bytes(pack(mutate(unpack(original), choose)))
        outcomes.add(opens(folder, tmp_path))
        path.write_bytes(original)
    assert outcomes == {True, False}


def test_fuzzed_pstats_files(tmp_path):
    tbprof("report", VERSION_1 / "wall", "--write", "--activity=requests", cwd=tmp_path)
    choose, original, outcomes = random.Random(0), (tmp_path / "profile.pstats").read_bytes(), set()
    for _ in range(500):
        (tmp_path / "fuzzed").write_bytes(with_bytes_changed(original, choose))
        outcomes.add(opens(tmp_path / "fuzzed", tmp_path))
    assert outcomes == {True, False}


@pytest.mark.parametrize(
    "path, shown",
    [
        ("/env/lib/python3.12/site-packages/flask/app.py", "flask/app.py"),
        ("/usr/lib/python3/dist-packages/yaml/a.py", "yaml/a.py"),
        ("/opt/lib/python3.13t/json/decoder.py", "json/decoder.py"),
        ("/b/tensorboard.runfiles/org_tensorflow_tensorboard/tensorboard/main.py", "tensorboard/main.py"),
        ("/b/x.runfiles/rules_python~~pip~w/site-packages/werkzeug/a.py", "werkzeug/a.py"),
        ("/project/src/pkg/a.py", "pkg/a.py"),
        ("/project-two/a.py", "/project-two/a.py"),
        ("<frozen os>", "<frozen os>"),
    ],
)
def test_prefixes_are_cut(path, shown):
    assert Shortener(["/project", "/project/src", "", "/"]).function("f", path, 1).file == shown
