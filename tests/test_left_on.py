"""A real server that is asked about while it runs: windows, requests that hang, URLs, and --keep."""

import contextlib
import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

import pytest
from support import PYTHON, ROOT, Run, eventually, fetch, free_port, launch, profile_program, write_program

from tbprof.recording.steps import process_files
from tbprof.recording.totals_file import read_coverage

APPS = ROOT / "tests" / "apps"
GUNICORN = ("gunicorn", f"--pythonpath={APPS}", "hanging_flask:app", "--bind=127.0.0.1:{port}")
UVICORN = ("uvicorn", f"--app-dir={APPS}", "hanging_starlette:app", "--host=127.0.0.1", "--port={port}")


@contextlib.contextmanager
def serving(folder, options, server, env=None):
    """Yields the live tbprof, its Run so far, and a function that begins a request."""
    pytest.importorskip(server[0])
    port = free_port()
    command = [word.format(port=port) for word in server]
    with ThreadPoolExecutor(8) as clients, launch(*options, "--", PYTHON, "-m", *command, cwd=folder, env=env) as live:
        url = live.url()
        yield live, Run(folder, 0, "", ""), lambda path: clients.submit(fetch, url + path)


def hanging(report):
    return {finding["route"]: finding for finding in report["findings"] if finding["kind"] == "hanging"}


def line_of(file, comment):
    return next(n for n, line in enumerate((APPS / file).read_text().splitlines(), 1) if line.endswith(comment))


def end_of_the_next_step(run):
    """As `--since` takes it. Waits until every process has written that step."""
    now = time.monotonic_ns()
    eventually(lambda: all(files.last_moment() > now for files in process_files(run.recording)), every=0.1)
    return datetime.now().astimezone().isoformat()


@pytest.mark.heavy
@pytest.mark.parametrize("mode, worker", [("sample", "--threads=4"), ("wall", "--worker-class=gevent")])
def test_a_request_is_a_finding_while_it_hangs(mode, worker, tmp_path):
    with serving(tmp_path, [mode, "--keep-urls"], [*GUNICORN, worker]) as (live, so_far, ask):
        for _ in range(3):
            ask("/stock/apples").result()
        stuck = [ask(f"/stock/stuck?try={number}") for number in range(2)]
        report = eventually(lambda: (r := so_far.report()) and "2 requests" in str(hanging(r)) and r, every=1)
        text, seen = so_far.text(), end_of_the_next_step(so_far)
        end_of_the_next_step(so_far)
        ask("/release")
        assert [request.result() for request in stuck] == [(200, b"done")] * 2
        run = live.stop()

    first, *others = report["findings"]
    line = line_of("hanging_flask.py", "# hangs here")
    assert (first["kind"], first["function"], first["line"]) == ("hanging", "wait_for_stock", line)
    assert first["text"].startswith("2 requests have not ended after up to ")
    assert "stock wait_for_stock" in " ".join(frame["function"] for frame in first["evidence"]["stack"])
    assert f"since {first['evidence']['at'][11:19]}" in text
    assert f"hanging_flask.py:{line}  wait_for_stock" in text
    assert any(entry["url"].startswith("/stock/stuck?try=") for entry in report["urls"])
    # The time of those that hang is not taken for that of those that ended, which slept for 0.45 s.
    assert next(finding["seconds"] for finding in others if finding["function"] == "add_up") >= 0.4

    assert not hanging(run.report())
    assert hanging(run.report(f"--until={seen}")).keys() == {"GET /stock/<name>"}


@pytest.mark.heavy
def test_a_hang_is_found_in_another_task_and_in_a_pool_and_a_stream_is_none(tmp_path):
    with serving(tmp_path, ["sample"], UVICORN) as (_, so_far, ask):
        for path in ("/events", "/awaiting", "/in_the_pool"):
            ask(path)
        found = eventually(lambda: len(found := hanging(so_far.report())) > 1 and found, every=1)
        ask("/release").result()
    assert {route: (finding["function"], finding["line"]) for route, finding in found.items()} == {
        "GET /awaiting": ("wait_for_stock", line_of("hanging_starlette.py", "# awaits here")),
        "GET /in_the_pool": ("in_the_pool", line_of("hanging_starlette.py", "# blocks here")),
    }


ASKS = r"""
    import time
    from tbprof.middleware import WSGIMiddleware

    def application(environ, start_response):
        time.sleep(0.3 * ("slow" in environ["QUERY_STRING"]))
        start_response("200 OK", [])
        return [b"done"]

    for query in [*(f"secret={number}" for number in range(30)), "secret=slow&b=%20 \x1b"]:
        environ = {"REQUEST_METHOD": "GET", "PATH_INFO": "/caf\xc3\xa9 ?", "QUERY_STRING": query}
        WSGIMiddleware(application)(environ, lambda *_: None)
"""


def stored(run):
    return b"".join(path.read_bytes() for path in run.recording.iterdir() if path.is_file())


def test_only_the_slowest_urls_are_kept_and_only_when_asked(tmp_path):
    run = profile_program("sample", tmp_path, ASKS, "--keep-urls")
    assert "/caf%C3%A9%20%3F?secret=slow&b=%20%20%1B" in [entry["url"] for entry in run.report()["urls"]]
    assert "?secret=slow" in run.stdout
    assert stored(run).count(b"?secret=") <= 3 * stored(run).count(b'"type":"step"')
    run = profile_program("sample", tmp_path, ASKS)
    assert run.report()["urls"] == []
    assert b"secret=" not in stored(run)


@pytest.mark.heavy
@pytest.mark.parametrize("mode", ["sample", "wall"])
def test_two_windows_of_a_real_run_in_the_servers_own_zone(mode, tmp_path):
    with serving(tmp_path, [mode], GUNICORN, env={"TZ": "IST-5:30"}) as (live, so_far, ask):
        for _ in range(4):
            ask("/pause").result()
        _, between, _ = (end_of_the_next_step(so_far) for _ in range(3))
        for _ in range(3):
            ask("/stock/apples").result()
        run = live.stop()
    before, after = run.report(f"--until={between}"), run.report(f"--since={between}")
    assert (before.route_counts(), after.route_counts()) == ({"GET /pause": 4}, {"GET /stock/<name>": 3})
    assert not before.functions_named("add_up") and not after.functions_named("pause")
    assert after.function("add_up")["cumtime"] >= 0.4
    assert mode == "sample" or (before.calls("pause"), after.calls("add_up")) == (4, 3)
    assert after["since"].endswith("+05:30") and " IST, 7 requests" in run.stdout


FLOOD = """
    import os, time
    from tbprof.middleware import WSGIMiddleware

    def application(environ, start_response):
        start_response("200 OK", [])
        return [b"done"]

    if os.geteuid() == 0:
        os.setuid(65534)
    count = 0
    while not os.path.exists(os.environ["ENOUGH"]) and count < 100_000:
        for count in range(count + 1, count + 51):
            WSGIMiddleware(application)({"REQUEST_METHOD": "GET", "PATH_INFO": "/"}, lambda *_: None)
        time.sleep(0.05)
    print("served", count)
"""


@pytest.mark.heavy
def test_a_real_run_is_kept_to_its_limit_even_after_it_has_given_up_root(tmp_path):
    write_program(tmp_path, FLOOD)
    with tempfile.TemporaryDirectory() as public:
        os.chmod(public, 0o755)
        enough = Path(public, "enough")
        with launch(
            "sample", "--keep=300kB", "--", PYTHON, "app.py", cwd=tmp_path, env={"ENOUGH": str(enough)}
        ) as live:
            live.expect("profiling")
            eventually(lambda: read_coverage(Run(tmp_path, 0, "", "").recording).kept_since, every=0.5)
            enough.touch()
            served = int(live.expect(r"served (\d+)")[1])
            run = live.wait()
    assert run.report().route_counts() == {"GET /": served}
    assert run.report().warns("deleted to stay within --keep")
