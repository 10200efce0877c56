"""The loop in docs/export.md, as it stands there, against a stand-in for Pyroscope on a scripted clock."""

import gzip
import os
import re
import subprocess
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread
from urllib.parse import parse_qs, urlsplit

import pytest
from long_runs import SECOND, LongRun
from support import ROOT, need
from test_pprof_budget import fields, read

START = 1_767_618_000
# Each sleep moves the clock on at once, and the third ends the loop.
SCRIPTED = f"""
now={START}
date() {{ echo "$now"; }}
sleep() {{ now=$((now + $1)); [ "$now" -le {START + 120} ]; }}
"""


@pytest.mark.heavy
def test_each_window_is_sent_once_with_its_time(tmp_path):
    need("curl")
    received = []

    class StandIn(BaseHTTPRequestHandler):
        def do_POST(self):
            query = parse_qs(urlsplit(self.path).query)
            received.append((query, self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

    run = LongRun(tmp_path, began="2026-01-05T13:00:00+00:00", zone="UTC")
    run.serve("cart", 180)
    run.end()
    loop = re.search(r"```sh\n(from=.*?)```", (ROOT / "docs" / "export.md").read_text(), re.DOTALL)[1]
    with HTTPServer(("127.0.0.1", 0), StandIn) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        variables = {**os.environ, "PYROSCOPE_URL": f"http://127.0.0.1:{server.server_port}", "no_proxy": "*"}
        subprocess.run(["bash", "-c", SCRIPTED + loop], cwd=tmp_path, env=variables, check=True)
        server.shutdown()

    assert [(int(query["from"][0]) - START, int(query["until"][0]) - START) for query, _ in received] == [
        (0, 55),
        (55, 115),
    ]
    assert [fields(gzip.decompress(body), 9)[0] // SECOND - START for _, body in received] == [0, 54]
    assert sum(values[-1] for _, body in received for *_, values in read(body)[0]) == sum(run.latencies["cart"][:57])
