"""A request begins when it reaches the machine, on every server. Stopwatches give bounds that hold under load."""

import contextlib
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from queues.client import HOST, LINKS, NOT_OFFERED, Client, Timing, is_serving, write_certificate
from queues.servers import SERVERS
from support import PYTHON, ROOT, eventually, free_port, launch, need

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux says when a request arrived")

PAUSE = 0.2
TICK = 0.011  # the kernel's clock for TCP ticks at least 100 times a second
IDLE_AFTER_HANDSHAKE = 0.05  # a client that pauses so long counts as idle, even if it only lacked a core
UNSEEN = "Latencies leave the queue out"
HIDES_CONNECTIONS = {("granian_wsgi", "tls")}
QUICK = {("gunicorn_sync", "unix"), ("gunicorn_gthread", "tcp"), ("uvicorn", "tls")}
CASES = [
    pytest.param(server, link, marks=pytest.mark.every_python if (server, link) in QUICK else pytest.mark.heavy)
    for server in SERVERS
    for link in LINKS
    if (server, link) not in NOT_OFFERED
]


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    need("openssl")
    return write_certificate(tmp_path_factory.mktemp("tls") / "localhost.pem")


def visit(new_client, folder):
    """The Timing of each path, and how long the new client took to follow its handshake."""
    timings = {}
    with contextlib.closing(new_client()) as idle:
        idle.connect()
        time.sleep(PAUSE)
        timings["/idle"] = idle.ask("/idle").timing()
    with contextlib.closing(new_client()) as upload:
        upload.ask("/ready").timing()
        upload.ask("/upload", "POST", **{"Content-Length": "1"})
        time.sleep(PAUSE)
        body_sent = time.monotonic()
        upload.send(b"x")
        sent, began = upload.timing()
        # Some servers call the handler only when they have the whole body.
        timings["/upload"] = Timing(body_sent if began > body_sent else sent, began)
    kept, holder, fresh = new_client(), new_client(), new_client()
    with contextlib.closing(kept), contextlib.closing(holder), contextlib.closing(fresh), ThreadPoolExecutor() as pool:
        kept.ask("/ready").timing()
        time.sleep(PAUSE)
        holder.ask("/hold")
        eventually((folder / "holding").exists)
        # With TLS these cannot send until the server has answered their handshakes.
        kept.connected, fresh.connected = kept.sock and kept.connected, None
        waiting = {"/kept": pool.submit(kept.ask, "/kept"), "/fresh": pool.submit(fresh.ask_first, "/fresh")}
        eventually(lambda: kept.connected and kept.sent > holder.sent and fresh.connected)
        time.sleep(PAUSE)
        (folder / "released").touch()
        answers = {path: pool.submit(asked.result().timing) for path, asked in waiting.items()}
        holder.timing()
        return timings | {path: answer.result() for path, answer in answers.items()}, fresh.pause


@pytest.mark.parametrize(("server", "link"), CASES)
def test_only_the_wait_for_the_server_is_a_queue(server, link, certificate, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # the whole path of a Unix socket could be too long
    port = free_port()
    place = {"tcp": [port], "tls": [port, certificate], "unix": ["link"]}[link]

    def new_client():
        return Client(link, "link" if link == "unix" else (HOST, port))

    with launch("both", "--", PYTHON, ROOT / "tests/queues/servers.py", server, *place, cwd=tmp_path) as live:
        eventually(lambda: live.process.poll() is not None or is_serving(new_client()))
        timings, pause = visit(new_client, tmp_path)
        report = live.stop().report()
    assert report.warns(UNSEEN) == ((server, link) in HIDES_CONNECTIONS)
    if report.warns(UNSEEN):
        return
    # Tracing's part of a wait is moved to the profiler's cost.
    queued = {row["route"]: (row["queue"], row["queue"] + row["profiler_cost"]) for row in report["routes"]}
    for path, (sent, began) in timings.items():
        assert queued[path][0] <= began - sent + TICK, path
    assert queued["/kept"][1] >= PAUSE / 2
    assert queued["/fresh"][1] >= PAUSE / 2 or pause > IDLE_AFTER_HANDSHAKE - TICK
