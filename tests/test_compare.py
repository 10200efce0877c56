"""`tbprof compare` on real servers. Where a verdict is checked the timings are scripted, so load cannot sway it."""

import contextlib
import json
import math
import os
import re
import shlex
import signal
import sys
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest
from click.testing import CliRunner
from local_server import local_server
from support import free_port
from werkzeug.wrappers import Response

from tbprof.cli.compare import compare
from tbprof.compare import rounds, visitor
from tbprof.compare.estimate import t_critical
from tbprof.errors import UserError
from tbprof.traffic.client import send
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
def script(monkeypatch):
    """Serve both sides from threads, and replace the clock with milliseconds(side, path, round, pass).

    Returns the count of requests by side, round and path.
    """

    def install(milliseconds):
        send, launches, launched, asked = visitor.send, Counter(), {}, Counter()

        @contextlib.contextmanager
        def serving(target, **_options):
            side = target.argv[2]
            with local_server(lambda request: Response(side if request.path == "/name" else "")) as address:
                launched[address] = side, launches[side]
                launches[side] += 1
                yield SimpleNamespace(
                    address=address, startup=500 * MILLISECOND, wait_until_loaded=lambda: None, source_files=[__file__]
                )

        def scripted(address, request):
            side, round_number = launched[address]
            elapsed = milliseconds(side, request.path, round_number, asked[side, round_number, request.path])
            asked[side, round_number, request.path] += 1
            return send(address, request)._replace(elapsed=elapsed * MILLISECOND)

        monkeypatch.setattr(rounds, "serving", serving)
        monkeypatch.setattr(visitor, "send", scripted)
        return asked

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
    # With four rounds, t(0.05 / 11) * 0.05 / sqrt(4) = 0.19, which is under the gap of 0.2.
    assert document(result)["rounds_needed"] == {"GET /noisy": 4}
    assert result.exit_code == 1


def test_only_the_wanted_routes_are_judged_and_noise_is_named(bench, script):
    ratios = {"/slow": [2, 2], "/noisy": [math.exp(-0.1), math.exp(0.1)], "/noisy/other": [2, 2]}
    asked = script(lambda side, path, round_number, _: 10 * (ratios[path][round_number] if side == "head" else 1))
    result = bench.run(ratios, "--route=GET /noisy", "--fail-above=10%")
    assert not re.search("/slow|other|start-up", result.output)
    assert asked.total() == 2 * 2 * 3 * 3
    # The spread is 0.141, and t(0.025) * 0.141 / sqrt(n) falls below log(1.1) at n = 15.
    assert "no clear change  too noisy: needs about 15 rounds\n" in result.output
    assert "too noisy to decide on GET /noisy, where a change of 10% could hide. About 15 rounds" in result.output
    assert result.exit_code == 0


def test_a_route_that_matches_nothing_stops_after_one_round(bench, script):
    asked = script(lambda *_: 10)
    with pytest.raises(UserError, match="--route cart matches none of the routes:\n  GET /name") as raised:
        bench.run(["/name"], "--route=NAM", "--route=cart")
    assert (raised.value.exit_code, asked.total()) == (2, 2 * 3)


def test_the_table_and_a_slowdown_within_the_limit(bench, script):
    script(lambda side, *_: 12 if side == "head" else 10)
    result = bench.run(["/name"], "--fail-above", "25%")
    rows = [re.split("  +", line) for line in result.output.splitlines()]
    assert ["GET /name", "10.0 ms", "12.0 ms", "1.20", "1.20 to 1.20", "slower", "bodies differ"] in rows
    assert ["start-up", "500.0 ms", "500.0 ms", "1.00", "1.00 to 1.00", "no clear change"] in rows
    assert result.output.endswith("(1.20x). Passed: nothing is clearly more than 25% slower.\n")
    assert result.exit_code == 0


def test_a_path_stays_text_in_markdown(bench, script, monkeypatch):
    monkeypatch.setattr(rounds, "mask_path", lambda path, words: path)  # a framework's pattern can be any text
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
    port = free_port()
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


def test_a_signal_stops_both_servers(bench, monkeypatch):
    def send_until_head_has_answered(address, request):
        response = send(address, request)
        if bench.requests()[-1][0] == "head":
            signal.raise_signal(signal.SIGTERM)
        return response

    monkeypatch.setattr(visitor, "send", send_until_head_has_answered)
    with pytest.raises(UserError, match="no verdict") as raised:
        bench.run(["/"])
    assert raised.value.exit_code == 128 + signal.SIGTERM
    assert len(bench.requests()) == 2
    assert bench.survivors() == []


@pytest.mark.parametrize(
    "options",
    [
        ["--fail-above=0.1"],
        ["--fail-above=nan%"],
        ["--tour"],
        ["--drive=true"],
        ["--json", "--markdown"],
        ["--rouns=3"],
        ["--source=."],
        ["--base="],
        ["--rev=HEAD", "--", "python"],
    ],
)
def test_bad_options_start_nothing(bench, options):
    assert bench.run(["/"], *options).exit_code == 2
    assert not bench.log.exists()


@pytest.mark.heavy
def test_a_tour_of_two_real_tensorboards(tmp_path):
    pytest.importorskip("tensorboard")
    write_sample_logs(tmp_path, steps=5)
    base = shlex.join(
        [
            sys.executable,
            "-m",
            "tensorboard.main",
            f"--logdir={tmp_path}",
            "--host=127.0.0.1",
            "--port=0",
            "--load_fast=false",
        ]
    )
    head = f"{base} --path_prefix=/head --samples_per_plugin=histograms=2"
    options = ["--base", base, "--head", head, "--tour", "--rounds=2", "--repeat=1", "--json"]
    result = CliRunner().invoke(compare, options, catch_exceptions=False)
    found = routes(result)
    assert (result.exit_code, len(found)) == (0, 22)
    assert found["/data/plugin/histograms/histograms"]["bodies"] == "differ"
    assert found["/data/plugin/scalars/scalars_multirun"]["bodies"] == "same"
    assert found["/experiment/<id>/data/runs"]["requests"] == 1
