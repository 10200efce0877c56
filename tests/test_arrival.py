"""A request begins when it reaches the machine, on every server. Stopwatches give bounds that hold under load."""

import contextlib
import http.client
import socket
import ssl
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import pytest
from queues.servers import HOST, SERVERS
from support import PYTHON, ROOT, eventually, free_port, launch, need

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux says when a request arrived")

PAUSE = 0.2
TICK = 0.011  # the kernel's clock for TCP ticks at least 100 times a second
UNSEEN = "Latencies leave the queue out"
NOT_OFFERED = {("wsgiref", "tls"), ("wsgiref", "unix"), ("http_server", "unix"), ("waitress", "tls")}
HIDES_CONNECTIONS = {("granian_wsgi", "tls")}
QUICK = {("gunicorn_sync", "unix"), ("gunicorn_gthread", "tcp"), ("uvicorn", "tls")}
CASES = [
    pytest.param(server, link, marks=pytest.mark.every_python if (server, link) in QUICK else pytest.mark.heavy)
    for server in SERVERS
    for link in ("tcp", "tls", "unix")
    if (server, link) not in NOT_OFFERED
]


class Timing(NamedTuple):
    sent: float
    began: float  # in the handler


class Client(http.client.HTTPConnection):
    def __init__(self, link, address):
        super().__init__(HOST, timeout=60)
        self.link, self.address, self.sent = link, address, None

    def connect(self):
        self.sock = socket.socket(socket.AF_UNIX if self.link == "unix" else socket.AF_INET)
        self.sock.settimeout(self.timeout)
        self.sock.connect(self.address)
        self.connected = time.monotonic()
        if self.link != "unix":
            self.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if self.link == "tls":
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
            self.sock = context.wrap_socket(self.sock)

    def ask(self, path, method="GET", **headers):
        self.sent = time.monotonic()
        self.request(method, path, headers=headers)
        return self

    def timing(self):
        return Timing(self.sent, float(self.getresponse().read()))


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    file = tmp_path_factory.mktemp("tls") / "localhost.pem"
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-keyout", file]
    subprocess.run([need("openssl"), "req", "-x509", *key, "-subj", "/CN=localhost", "-out", file], check=True)
    return file


def is_serving(client):
    with contextlib.closing(client), contextlib.suppress(ConnectionRefusedError, FileNotFoundError):
        return client.ask("/ready").timing()
    return False


def visit(new_client, folder):
    """The Timing of each path."""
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
        waiting = {path: pool.submit(client.ask, path) for path, client in (("/kept", kept), ("/fresh", fresh))}
        eventually(lambda: kept.connected and kept.sent > holder.sent and fresh.connected)
        time.sleep(PAUSE)
        (folder / "released").touch()
        answers = {path: pool.submit(asked.result().timing) for path, asked in waiting.items()}
        holder.timing()
        return timings | {path: answer.result() for path, answer in answers.items()}


@pytest.mark.parametrize(("server", "link"), CASES)
def test_only_the_wait_for_the_server_is_a_queue(server, link, certificate, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # the whole path of a Unix socket could be too long
    port = free_port()
    place = {"tcp": [port], "tls": [port, certificate], "unix": ["link"]}[link]

    def new_client():
        return Client(link, "link" if link == "unix" else (HOST, port))

    with launch("both", "--", PYTHON, ROOT / "tests/queues/servers.py", server, *place, cwd=tmp_path) as live:
        eventually(lambda: live.process.poll() is not None or is_serving(new_client()))
        timings = visit(new_client, tmp_path)
        report = live.stop().report()
    assert report.warns(UNSEEN) == ((server, link) in HIDES_CONNECTIONS)
    if report.warns(UNSEEN):
        return
    # Tracing's part of a wait is moved to the profiler's cost.
    queued = {row["route"]: (row["queue"], row["queue"] + row["profiler_cost"]) for row in report["routes"]}
    for path, (sent, began) in timings.items():
        assert queued[path][0] <= began - sent + TICK, path
    assert min(queued["/kept"][1], queued["/fresh"][1]) >= PAUSE / 2
