"""`tbprof compare` on real servers. Where a verdict is checked the timings are scripted, so load cannot sway it."""

import json
import math
import os
import re
import shlex
import signal
import socket
import sys
from collections import Counter
from pathlib import Path

import pytest
from click.testing import CliRunner

from tbprof.cli.compare import compare
from tbprof.compare import rounds, visitor
from tbprof.compare.estimate import t_critical
from tbprof.errors import UserError
from tbprof.traffic.sample_logs import write_sample_logs

SERVER = Path(__file__).parent / "data" / "compare" / "server.py"
MILLISECOND = 1_000_000


class Bench:
    def __init__(self, folder):
        self.paths, self.log = folder / "paths.txt", folder / "log"

    def command(self, name, port=0):
        return shlex.join([sys.executable, str(SERVER), name, str(port), str(self.log)])

    def run(self, paths, *options, base=None, head=None):
        self.paths.write_text("\n".join(paths))
        sides = ["--base", base or self.command("base"), "--head", head or self.command("head")]
        arguments = [*sides, "--replay", str(self.paths), "--rounds=2", "--repeat=2", *options]
        return CliRunner().invoke(compare, arguments, catch_exceptions=False)

    def requests(self):
        return [line.split() for line in self.log.read_text().splitlines()]

    def survivors(self):
        alive = []
        for pid in {int(pid) for _, pid, _ in self.requests()}:
            try:
                os.kill(pid, 0)
                alive.append(pid)
            except ProcessLookupError:
                pass
        return alive


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)


@pytest.fixture
def script(bench, monkeypatch):
    """Replace the clock with milliseconds(side, path, round, pass)."""

    def install(milliseconds):
        send, launched, asked = visitor.send, {"base": [], "head": []}, Counter()
        create = visitor.Visitor.__init__

        def scripted(address, request):
            response = send(address, request)
            side, pid, path = bench.requests()[-1]
            if pid not in launched[side]:
                launched[side].append(pid)
            asked[pid, path] += 1
            elapsed = milliseconds(side, path, len(launched[side]) - 1, asked[pid, path] - 1)
            return response._replace(elapsed=elapsed * MILLISECOND)

        def starts_in_half_a_second(self, side, address, _startup, session):
            create(self, side, address, 500 * MILLISECOND, session)

        monkeypatch.setattr(visitor, "send", scripted)
        monkeypatch.setattr(visitor.Visitor, "__init__", starts_in_half_a_second)

    return install


def document(result):
    return json.loads(result.output[result.output.index("{") :])


def routes(result):
    return {route["route"]: route for route in document(result)["routes"]}


def test_fresh_servers_take_turns_in_balanced_order(bench):
    result = bench.run(["/users/1", "/users/2"], "--json")
    assert result.exit_code == 0
    assert "".join(side[0] for side, _, _ in bench.requests()) == "bhhb hbbh bhhb  hbbh bhhb hbbh".replace(" ", "")
    assert list(Counter(pid for _, pid, _ in bench.requests()).values()) == [6] * 4
    assert bench.survivors() == []
    assert {name: route["requests"] for name, route in routes(result).items()} == {"/users/<id>": 2}


def test_verdicts_keep_first_requests_apart_and_allow_for_the_number_of_rows(bench, script):
    def milliseconds(side, path, round_number, pass_number):
        ratios = {
            "/slow": 1.25,
            "/slightly": 1.05,
            "/fast": 0.5,
            "/cold": 3 if pass_number == 0 else 1,
            "/noisy": math.exp([0.15, 0.2, 0.25][round_number]),
        }
        return 10 * (ratios[path] if side == "head" else 1)

    script(milliseconds)
    result = bench.run(["/slow", "/slightly", "/fast", "/cold", "/noisy"], "--rounds=3", "--fail-above=10%", "--json")
    found = routes(result)
    assert {name: (route["warm"]["verdict"], round(route["warm"]["ratio"], 2)) for name, route in found.items()} == {
        "/slow": ("slower", 1.25),
        "/slightly": ("slower", 1.05),
        "/fast": ("faster", 0.5),
        "/cold": ("no clear change", 1),
        "/noisy": ("no clear change", 1.22),  # Tested alone it would be slower: 1.08 to 1.38.
    }
    assert found["/noisy"]["warm"]["low"] == pytest.approx(math.exp(0.2 - t_critical(0.05 / 11, 2) * 0.05 / 3**0.5))
    assert (found["/cold"]["first"]["base"], found["/cold"]["first"]["head"]) == pytest.approx((0.01, 0.03))
    assert sorted(document(result)["regressions"]) == ["GET /slow", "first GET /cold", "first GET /slow"]
    assert document(result)["warnings"] == [
        "GET /noisy looks past the limit (1.22x), but not clearly; try more --rounds"
    ]
    assert result.exit_code == 1


def test_the_table_and_a_slowdown_within_the_limit(bench, script):
    script(lambda side, *_: 12 if side == "head" else 10)
    result = bench.run(["/name"], "--fail-above", "25%")
    rows = [re.split("  +", line) for line in result.output.splitlines()]
    assert ["GET /name", "10.0 ms", "12.0 ms", "1.20", "1.20 to 1.20", "slower", "bodies differ"] in rows
    assert ["start-up", "500.0 ms", "500.0 ms", "1.00", "1.00 to 1.00", "no clear change"] in rows
    assert result.output.endswith("(1.20x). Passed: nothing is clearly more than 25% slower.\n")
    assert result.exit_code == 0


def test_a_path_stays_text_in_markdown(bench, script):
    script(lambda *_: 10)
    result = bench.run(["/a|`<b>%1B"], "--markdown")
    row = "| `` GET /a\\|`<b>\\x1b `` | 10.0 ms | 10.0 ms | 1.00 | 1.00 to 1.00 | no clear change |  |"
    assert row in result.output.splitlines()


def test_bodies_are_compared_and_a_broken_route_gets_no_verdict(bench):
    head = f"GREETING='hello there' {bench.command('head')}"
    result = bench.run(["/name", "/pid", "/keys", "/env", "/missing", "/head-broken"], "--json", head=head)
    bodies = {name: route["bodies"] for name, route in routes(result).items()}
    assert bodies == {"/name": "differ", "/pid": "vary", "/keys": "same", "/env": "differ", "/missing": "same"}
    reason = "base answered 200 and head 500"
    assert document(result)["not_measured"] == [{"method": "GET", "route": "/head-broken", "reason": reason}]
    assert document(result)["warnings"] == ["GET /missing: both servers answered 404"]
    assert result.exit_code == 2


def test_a_session_of_nothing_but_errors_measures_nothing(bench):
    result = bench.run(["/missing"])
    assert "Could not measure 1 of 1 routes." in result.output
    assert result.exit_code == 2


def test_servers_that_want_one_port_take_turns(bench):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    result = bench.run(["/name"], "--json", base=bench.command("base", port), head=bench.command("head", port))
    assert document(result)["warnings"] == [rounds.ONE_AT_A_TIME]
    assert "".join(side[0] for side, _, _ in bench.requests()) == "bbbhhhhhhbbb"


@pytest.mark.parametrize(
    ("head", "message"),
    [
        (f"{shlex.quote(sys.executable)} -c 'import nowhere'", r"(?s)--head: .*No module named 'nowhere'"),
        ("no-such-program", "--head: command not found"),
        ("python 'app.py", "--head: cannot split the command: no closing quotation"),
        ("cd app && python app.py", "--head is not run by a shell"),
        (None, "--head: the server at .* did not answer GET /crash"),
    ],
)
def test_a_server_that_cannot_be_measured_exits_2(bench, head, message):
    with pytest.raises(UserError, match=message) as raised:
        bench.run(["/crash"], head=head)
    assert raised.value.exit_code == 2


def test_a_command_that_never_listens_is_given_up_on(bench, monkeypatch):
    monkeypatch.setattr(rounds, "STARTUP_PATIENCE_SECONDS", 0.2)
    with pytest.raises(UserError, match="--base: it did not listen on a port"):
        bench.run(["/"], base=shlex.join([sys.executable, "-c", "import signal; signal.pause()"]))


def test_a_signal_stops_both_servers(bench, script):
    script(lambda side, *_: signal.raise_signal(signal.SIGTERM) if side == "head" else 1)
    with pytest.raises(UserError, match="no verdict") as raised:
        bench.run(["/"])
    assert raised.value.exit_code == 128 + signal.SIGTERM
    assert len(bench.requests()) == 2
    assert bench.survivors() == []


@pytest.mark.parametrize("options", [["--fail-above=0.1"], ["--fail-above=nan%"], ["--tour"], ["--json", "--markdown"]])
def test_bad_options_start_nothing(bench, options):
    assert bench.run(["/"], *options).exit_code == 2
    assert not bench.log.exists()


def test_a_tour_of_two_real_tensorboards(tmp_path):
    pytest.importorskip("tensorboard")
    write_sample_logs(tmp_path, steps=5)
    base = shlex.join(
        [sys.executable, "-m", "tensorboard.main", f"--logdir={tmp_path}", "--port=0", "--load_fast=false"]
    )
    head = f"{base} --path_prefix=/head --samples_per_plugin=histograms=2"
    options = ["--base", base, "--head", head, "--tour", "--rounds=2", "--repeat=1", "--json"]
    result = CliRunner().invoke(compare, options, catch_exceptions=False)
    found = routes(result)
    assert (result.exit_code, len(found)) == (0, 22)
    assert found["/data/plugin/histograms/histograms"]["bodies"] == "differ"
    assert found["/data/plugin/scalars/scalars_multirun"]["bodies"] == "same"
