"""The main job, on real TensorBoard."""

import json
import os
import pstats
import re
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest
from support import PYTHON, eventually, fetch, is_running, launch, profile_program, record, tbprof

from tbprof.recording.milestones import Milestones

TABLES = {"ncalls": 0, "tottime": 1, "tottime-percall": 2, "cumtime": 3, "cumtime-percall": 4}
MULTIRUN = "POST /data/plugin/scalars/scalars_multirun"
TIME_SERIES = "POST /experiment/<id>/data/plugin/timeseries/timeSeries"


@pytest.mark.parametrize("mode", ["wall", pytest.param("both", marks=pytest.mark.heavy)])
def test_every_table_holds_every_function_in_order(mode, toured):
    run = toured(mode)
    functions = run.report()["functions"]
    assert len(functions) > 3000
    for key, column in TABLES.items():
        heading, *lines = (run.folder / f"profile-{key}.txt").read_text().splitlines()
        assert heading.split() == ["ncalls", "tottime", "percall", "cumtime", "percall", "filename:lineno(function)"]
        rows = [line.split(None, 5) for line in lines]
        values = [float(row[column].split("/")[0]) for row in rows]
        assert (len(rows), values) == (len(functions), sorted(values, reverse=True))
        assert sum(value > 0 for value in values) > len(values) / 2
        assert not [row for row in rows if re.search(r"^/|site-packages|tbprof| at 0x", row[5])]
        section = run.stdout.split(f"By {key} (")[1].split(f"... [see profile-{key}.txt]\n")[0]
        assert len(section.splitlines()) == 2 + 20
    listing = (run.folder / "profile.txt").read_text()
    assert listing.endswith((run.folder / "profile-cumtime.txt").read_text())
    assert f"calls: {sum(row['ncalls'] for row in functions):,}" in listing


@pytest.mark.heavy
def test_pstats_snakeviz_and_gprof2dot_read_the_profile(toured):
    from snakeviz.stats import json_stats

    run = toured("wall")
    path = str(run.folder / "profile.pstats")
    stats = pstats.Stats(path)
    assert stats.total_calls == sum(row["ncalls"] for row in run.report()["functions"])
    assert ("~", 0, "<built-in method time.sleep>") in stats.stats
    assert any("make_ndarray" in name for name in json_stats(stats))
    assert "make_ndarray" in subprocess.check_output([PYTHON, "-m", "gprof2dot", "-f", "pstats", path], text=True)
    again = json.loads(tbprof("report", path, "--json", cwd=run.folder).stdout)
    counts = [{(f["name"], f["line"], f["ncalls"]) for f in report["functions"]} for report in (again, run.report())]
    assert counts[0] == counts[1]


def test_the_report_prints_the_same_summary_again(toured):
    run = toured("wall")
    assert run.text() == run.stdout
    assert run.stderr.splitlines()[0].startswith("tbprof: profiling TensorBoard 2.")
    assert (run.folder / ".tbprof" / ".gitignore").read_text() == "*\n"


def test_work_is_labelled_by_activity(toured):
    run = toured("wall")
    places = {"imports": "_find_and_load_unlocked", "init": "CorePlugin.get_resource_apps", "loading": "crc_update"}
    for activity in (*places, "requests"):
        report = run.report(f"--activity={activity}")
        assert report.calls(places.get(activity, "Cleanse")) > 0
        assert (report.calls("crc_update") > 0, bool(report["routes"])) == (
            activity == "loading",
            activity == "requests",
        )
    counts = run.report().route_counts()
    assert [counts[f"{TIME_SERIES} [{plugin}]"] for plugin in ("scalars", "histograms", "images")] == [8, 16, 8]
    assert run.report("--route=[histograms]").calls("Respond") == 16


def test_idle_waits_are_set_aside_in_the_summary_only(toured):
    run = toured("wall")
    assert "idle waits (" in run.stdout
    assert "select.poll" not in run.stdout.partition("By ncalls")[2]
    assert "serve_forever" in run.text("--idle", "--sort=cumtime", "--top=40")
    assert "serve_forever" in (run.folder / "profile-cumtime.txt").read_text()


def test_a_loop_that_only_waits_is_set_aside_too(tmp_path):
    """With no requests. On a loaded machine, a loop that accepts them spends much of its time waiting for a core."""
    source = """
        import socketserver
        server = socketserver.TCPServer(("127.0.0.1", 0), None)
        server.service_actions = exit
        server.serve_forever(2)
    """
    run = profile_program("wall", tmp_path, source)

    def cumulative_time(*options):
        rows = [line.split() for line in run.text("--sort=cumtime", "--top=9999", *options).splitlines()]
        return sum(float(row[3]) for row in rows if row and row[-1].endswith(".serve_forever)"))

    # What the loop does before its first wait is a part of start-up, and keeps a row.
    assert cumulative_time() < 1 < cumulative_time("--idle")


@pytest.mark.heavy
def test_both_counts_what_yappi_counts(toured):
    def counts(mode):
        rows = toured(mode).report("--activity=requests")["functions"]
        # TensorBoard's own code, which does the same on each run. Sockets, locks and caches do not.
        # Nor does the projector, which races a thread of its own to read its files through TensorFlow's stub.
        racy = re.compile("projector|plugin_asset_util|tensorflow_stub/(io/|compat/|errors)")
        ours = [row for row in rows if row["file"].startswith("tensorboard/") and not racy.search(row["file"])]
        return {(row["file"], row["line"], row["name"]): row for row in ours}

    yappi, both = counts("wall"), counts("both")
    assert yappi.keys() == both.keys()
    plain = [key for key, row in yappi.items() if not row["counts_resumptions"]]
    assert len(plain) > 150
    for figure in ("ncalls", "primitive_calls"):
        assert {key: both[key][figure] for key in plain} == {key: yappi[key][figure] for key in plain}


@pytest.mark.heavy
@pytest.mark.real_time
def test_the_demo_leads_to_the_hot_spots_on_its_first_screen(tmp_path):
    run = record("demo", "--repeat=1", "--host=127.0.0.1", cwd=tmp_path)
    held = [finding for finding in run.report()["findings"] if finding["kind"] == "gil"]
    assert held
    assert all("held by thread Reloader (the loader), which works in" in finding["text"] for finding in held)
    screen = "\n".join(run.stdout.splitlines()[:25])
    for name in ("waiting for the GIL", "Reloader", "scalars_multirun", "make_ndarray", "Next: tbprof "):
        assert name in screen
    below = run.stdout.partition("Where the time went (")[2].partition("By ncalls")[0]
    # The ends of the chains: which of the steps on the way are shown turns on a point or two of their shares.
    loading = ("make_tensor_proto", "crc_update")
    for name in ("get_resource_apps", *loading, MULTIRUN, "make_ndarray", TIME_SERIES, "Respond"):
        assert name in below
    assert re.search(r"EventAccumulator\.Reload \d+% > data_compat\.migrate_(event|value) ", below)


@pytest.mark.heavy
def test_sixteen_clients_ctrl_c_and_the_rust_child(tmp_path, logdir):
    with launch("cpu", "--logdir", logdir, "--port", "0", "--path_prefix=/tb", cwd=tmp_path) as live:
        url = live.url() + "/tb/data/"
        paths = ["runs", "plugin/scalars/tags", "plugin/scalars/tags"] * 32
        with ThreadPoolExecutor(16) as clients:
            assert {status for status, _ in clients.map(fetch, (url + path for path in paths))} == {200}
        asked = quote(json.dumps([{"plugin": "scalars", "tag": "unknown"}]))
        assert fetch(f"{url}plugin/timeseries/timeSeries?requests={asked}")[0] == 200
        run = live.stop()
    report = run.report()
    assert (run.returncode, report["clock"]) == (0, "cpu")
    assert report.route_counts() == {
        "GET /tb/data/runs": 32,
        "GET /tb/data/plugin/scalars/tags": 64,
        "GET /tb/data/plugin/timeseries/timeSeries [scalars]": 1,
    }
    for route, expected in (("data/runs", (32, 0)), ("scalars/tags", (0, 64))):
        part = run.report(f"--route={route}")
        assert (part.calls("CorePlugin._serve_runs"), part.calls("ScalarsPlugin.tags_route")) == expected
    assert report.warns("--load_fast=false") and report.warns("1 of 97 requests came back with no data")
    (rust,) = (process for process in report["processes"] if "tensorboard_data_server" in process["command"])
    assert rust["peak_memory"] > 0 and not is_running(rust["pid"])


@pytest.mark.heavy
def test_a_tour_finds_the_prefix_and_its_probes_are_not_counted(tmp_path, logdir, toured):
    run = record("both", "--tour", "--", f"--logdir={logdir}", "--port=0", "--path_prefix", "/a/b/", cwd=tmp_path)
    twice = toured("wall").report().route_counts()
    assert {name.replace("/a/b", ""): 2 * count for name, count in run.report().route_counts().items()} == twice


@pytest.mark.heavy
def test_warnings_of_a_run_that_would_mislead(tmp_path):
    logs = tmp_path / "logs"
    logs.mkdir()
    # Opening a pipe with no writer never ends, so neither does the loading.
    os.mkfifo(logs / "events.out.tfevents.1")
    cold = {"PYTHONPYCACHEPREFIX": str(tmp_path / "empty-cache")}
    with launch("both", f"--logdir={logs}", "--port=0", "--load_fast=false", cwd=tmp_path, env=cold) as live:
        live.url()
        # It prints its address a moment before it serves.
        marks = Milestones(next(tmp_path.glob(".tbprof/*Z-*")))
        eventually(lambda: marks.reached("ready") and marks.reached("loading"))
        report = live.stop().report()
    for text in ("No requests were served", "still loading its logs", "bytecode cache was cold"):
        assert report.warns(text)


@pytest.mark.heavy
def test_a_server_that_dies_at_start_up_shows_its_own_error_and_no_tables(tmp_path, logdir):
    (tmp_path / "profile.txt").write_text("earlier")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = f"--port={taken.getsockname()[1]}"
        faults = [("--no_such_flag", 2, "no_such_flag"), (port, 255, "already in use")]
        for flag, status, message in faults:
            done = tbprof("wall", f"--logdir={logdir}", "--load_fast=false", flag, cwd=tmp_path, check=False)
            assert (done.returncode, done.stdout) == (status, "")
            assert message in done.stderr and "from an earlier run" in done.stderr
    assert [path.read_text() for path in tmp_path.glob("profile*")] == ["earlier"]
    assert "THE RUN FAILED" in tbprof("report", cwd=tmp_path).stdout
