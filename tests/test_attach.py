"""`tbprof attach`, on real servers that were started without tbprof."""

import contextlib
import json
import os
import pwd
import shutil
import signal
import socket
import stat
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from support import BIN, PYTHON, ROOT, eventually, fetch, free_port, launch, need, refusal

from tbprof.recording import handshake

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="attaching needs Linux")

PROGRAMS = ROOT / "tests" / "running"
GUNICORN = ["gunicorn", "--bind=127.0.0.1:{port}", "--no-control-socket", "--graceful-timeout=1"]
SHOPS = {
    "sync": [*GUNICORN, "shop:wsgi"],
    "threads": [*GUNICORN, "--threads=4", "shop:wsgi"],
    "gevent": [*GUNICORN, "--worker-class=gevent", "shop:wsgi"],
    "uvicorn": ["uvicorn", "--host=127.0.0.1", "--port={port}", "shop:asgi"],
}
CART = {"uvicorn": "GET /cart/{name}"}


@pytest.fixture(autouse=True)
def debugger():
    need("gdb")


@contextlib.contextmanager
def running(*command, **options):
    with subprocess.Popen(command, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@contextlib.contextmanager
def serving(command, folder, path="/ready"):
    """The process, and the server's URL."""
    port = free_port()
    words = [str(word).format(port=port) for word in command]
    with running(*words, cwd=folder, env={**os.environ, "PYTHONPATH": str(PROGRAMS), "HOME": str(folder)}) as process:

        def answers():
            assert process.poll() is None
            with contextlib.suppress(OSError):
                return fetch(f"http://127.0.0.1:{port}{path}")

        eventually(answers, 120)
        yield process, f"http://127.0.0.1:{port}"


@contextlib.contextmanager
def standard_server(python=PYTHON, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)  # for another user
        shutil.copy(PROGRAMS / "standard.py", folder)
        with running(python, "-I", "-S", "standard.py", cwd=folder, **pipes, **options) as process:
            yield process, f"http://127.0.0.1:{int(process.stdout.readline())}"


@contextlib.contextmanager
def attached(pid, folder, *options):
    with launch("attach", pid, *options, cwd=folder) as live:
        live.expect("tbprof: recording process")
        yield live


def recording_pids(folder):
    return handshake.announced(str(max((folder / ".tbprof").glob("*Z-*"))))


def thread_count(process):
    return psutil.Process(process.pid).num_threads()


@pytest.mark.every_python
def test_an_idle_server_is_reached_again_and_again_and_left_as_it_was(tmp_path):
    with standard_server() as (process, url):
        before = fetch(f"{url}/modules")
        for count in (2, 3):
            with attached(process.pid, tmp_path) as live:
                for _ in range(count):
                    fetch(f"{url}/cart")
                assert fetch(f"{url}/modules") == before  # and so the last /cart has ended
                report = live.stop().report()
            assert report.route_counts()["GET /cart"] == count
            assert report["findings"][0]["function"] == "ask_warehouse"
            assert not {"imports", "init"} & {activity["name"] for activity in report["activities"]}
            eventually(lambda: thread_count(process) == 1)
        assert fetch(f"{url}/modules") == before
        process.terminate()
        assert (process.wait(), process.stdout.read()) == (-signal.SIGTERM, "")


def test_the_agent_stops_when_tbprof_is_killed(tmp_path):
    with standard_server() as (process, url), attached(process.pid, tmp_path) as live:
        fetch(f"{url}/cart"), fetch(f"{url}/modules")
        assert "is recording this process already" in refusal("attach", process.pid, "--out=second", cwd=tmp_path)
        live.process.kill()
        eventually(lambda: thread_count(process) == 1)
        assert fetch(f"{url}/cart")[0] == 200
        assert live.wait().report().route_counts()["GET /cart"] == 1


@pytest.mark.parametrize(
    "server", [pytest.param(name, marks=[pytest.mark.every_python, pytest.mark.heavy]) for name in SHOPS]
)
def test_a_loaded_server_shows_its_routes_queries_and_queue(server, tmp_path):
    with serving(SHOPS[server], tmp_path) as (process, url), attached(process.pid, tmp_path) as live:
        with ThreadPoolExecutor(8) as pool:
            assert {status for status, _ in pool.map(fetch, [f"{url}/cart/bob"] * 16)} == {200}
        report = live.stop().report()
        assert fetch(f"{url}/cart/bob")[0] == 200
    cart = CART.get(server, "GET /cart/<name>")
    assert report.route_counts() == {cart: 16}
    assert [(row["route"], row["count"]) for row in report["queries"]] == [(cart, 16 * 30)]
    assert not report.warns("could not be hooked")
    assert "ask_warehouse" in {finding["function"] for finding in report["findings"]}
    assert server != "sync" or report["findings"][0]["kind"] == "queue"


@pytest.mark.heavy
@pytest.mark.parametrize("command", [SHOPS["sync"], [*SHOPS["uvicorn"], "--workers=2"]], ids=["forked", "spawned"])
def test_a_new_worker_is_recorded_too(command, tmp_path):
    with serving(command, tmp_path) as (process, url), attached(process.pid, tmp_path) as live:
        before = set(recording_pids(tmp_path))
        process.send_signal(signal.SIGTTIN)
        [new] = eventually(lambda: set(recording_pids(tmp_path)) - before)
        with ThreadPoolExecutor(8) as pool:
            eventually(lambda: (200, b"%d" % new) in list(pool.map(fetch, [f"{url}/cart/bob"] * 8)))
        run = live.stop()
    assert run.report("--process", new)["routes"]


@pytest.mark.heavy
def test_tensorboard(logdir, tmp_path):
    flags = [f"--logdir={logdir}", "--host=127.0.0.1", "--port={port}", "--load_fast=false", "--reload_task=blocking"]
    with serving(["tensorboard", *flags, "--reload_interval=0"], tmp_path) as (process, url):
        with attached(process.pid, tmp_path) as live:
            for _ in range(10):
                fetch(f"{url}/data/plugin/text/text?run=train&tag=notes")
                fetch(f"{url}/data/plugin/scalars/tags")
            report = live.stop().report()
        assert fetch(f"{url}/data/runs")[0] == 200
    assert report.route_counts() == {"GET /data/plugin/text/text": 10, "GET /data/plugin/scalars/tags": 10}


@pytest.mark.heavy
def test_dash(tmp_path):
    inputs = [{"id": "a", "property": "n_clicks", "value": 1}]
    body = json.dumps({"output": "a.title", "outputs": {"id": "a", "property": "title"}, "inputs": inputs}).encode()
    command = [PYTHON, PROGRAMS / "dash_app.py", "{port}"]
    with serving(command, tmp_path) as (process, url), attached(process.pid, tmp_path) as live:
        for _ in range(3):
            fetch(f"{url}/_dash-update-component", body, {"Content-Type": "application/json"})
        report = live.stop().report()
    assert report.route_counts() == {"POST /_dash-update-component [slow_table]": 3}
    assert report["findings"][0]["function"] == "slow_table"


@pytest.mark.heavy
def test_streamlit_on_a_session_that_was_open_already(tmp_path):
    from streamlit.proto.BackMsg_pb2 import BackMsg
    from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
    from websockets.sync.client import connect

    def rerun():
        connection.send(BackMsg(rerun_script={}).SerializeToString())
        while not ForwardMsg.FromString(connection.recv(60)).HasField("script_finished"):
            pass

    options = ["--server.address=127.0.0.1", "--server.port={port}", "--server.headless=true"]
    options += ["--runner.postScriptGC=false"]  # a full collection after each rerun can take longer than the script
    command = ["streamlit", "run", PROGRAMS / "streamlit_app.py", *options, "--browser.gatherUsageStats=false"]
    with serving(command, tmp_path, "/_stcore/health") as (process, url):
        link = socket.create_connection(url.removeprefix("http://").split(":"))
        with connect(f"{url.replace('http', 'ws')}/_stcore/stream", sock=link) as connection:
            rerun()
            with attached(process.pid, tmp_path) as live:
                rerun(), rerun()
                report = live.stop().report()
    assert report.route_counts()["rerun streamlit_app.py"] == 2
    assert report["findings"][0]["function"] == "load_sales"


def test_another_users_server_without_tbprof_leaves_a_private_recording(tmp_path):
    python, nobody = f"/usr/bin/python3.{sys.version_info.minor}", pwd.getpwnam("nobody").pw_uid
    if os.geteuid() or not os.path.exists(python):
        pytest.skip(f"needs root, and {python}")
    with standard_server(python, user=nobody) as (process, url), attached(process.pid, tmp_path) as live:
        held = [Path(file.path) for file in psutil.Process(process.pid).open_files() if file.path.endswith(".jsonl")]
        [outbox] = {path.parent for path in held}
        assert (outbox.stat().st_uid, stat.S_IMODE(outbox.stat().st_mode)) == (nobody, 0o700)
        fetch(f"{url}/cart"), fetch(f"{url}/modules")
        run = live.stop()
    assert run.report().route_counts()["GET /cart"] == 1
    assert stat.S_IMODE(run.recording.stat().st_mode) == 0o700
    assert not outbox.exists()


def test_refusals_name_the_remedy_and_leave_the_server_untouched(tmp_path):
    with standard_server() as (process, _), running(shutil.which("sleep"), "60") as sleep:
        message = refusal("attach", process.pid, cwd=tmp_path, env={"PATH": BIN})
        assert "needs gdb: install it" in message
        assert f"tbprof sample --pid {process.pid}" in message
        assert "_tracer" not in Path(f"/proc/{process.pid}/maps").read_text()
        assert "is not Python" in refusal("attach", sleep.pid, cwd=tmp_path)
    assert f"there is no process {sleep.pid}" in refusal("attach", sleep.pid, cwd=tmp_path)
    assert not list(tmp_path.glob(".tbprof/*Z-*"))


@pytest.mark.every_python
@pytest.mark.skipif("TBPROF_TEST_OTHER_PYTHON" not in os.environ, reason="needs a bare Python of another version")
def test_a_python_that_tbprof_is_not_built_for_is_refused(tmp_path):
    with standard_server(os.environ["TBPROF_TEST_OTHER_PYTHON"]) as (process, _):
        assert "for which this tbprof is not built: install tbprof with" in refusal("attach", process.pid, cwd=tmp_path)
