"""Can the verdict of `tbprof compare` be trusted?

Compares TensorBoard with itself, which should pass, and with a copy in which one route takes 25% longer, which should
fail and name that route. Run it on an otherwise idle machine: python benchmarks/verdict.py
"""

import argparse
import json
import shlex
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from tbprof.traffic.sample_logs import write_sample_logs

ROUTE = "POST /data/plugin/scalars/scalars_multirun"
SLOWDOWN = 0.25
FAIL_ABOVE = "10%"
STEPS = 100

# Spinning, as slower code would, for a share of the time that the request has taken so far.
SERVER = """
import sys, time
from tensorboard import main
from werkzeug.serving import WSGIRequestHandler as Handler

slowdown = float(sys.argv.pop(1))
setup, send_response = Handler.setup, Handler.send_response

def timed_setup(self):
    self.accepted = time.perf_counter()
    setup(self)

def late_response(self, *arguments):
    if self.path.endswith("/scalars_multirun"):
        until = time.perf_counter() + slowdown * (time.perf_counter() - self.accepted)
        while time.perf_counter() < until:
            pass
    send_response(self, *arguments)

Handler.setup, Handler.send_response = timed_setup, late_response
main.run_main()
"""


def compare(folder: Path, slowdown: float) -> tuple[int, dict]:
    def server(slowdown: float) -> str:
        flags = [f"--logdir={folder / 'logs'}", "--port=0", "--load_fast=false"]
        return shlex.join([sys.executable, str(folder / "server.py"), str(slowdown), *flags])

    command = [sys.executable, "-m", "tbprof", "compare", "--base", server(0), "--head", server(slowdown)]
    done = subprocess.run([*command, "--tour", "--fail-above", FAIL_ABOVE, "--json"], capture_output=True, text=True)
    if not done.stdout:
        sys.exit(f"tbprof compare could not measure:\n{done.stderr}")
    return done.returncode, json.loads(done.stdout)


def clear_changes(result: dict) -> list[str]:
    rows = {"start-up": result["startup"]}
    for route in result["routes"]:
        name = f"{route['method']} {route['route']}"
        rows |= {name: route["warm"], f"first {name}": route["first"]}
    return [name for name, row in rows.items() if row["verdict"] != "no clear change"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--times", type=int, default=20, help="comparisons of each kind (default: 20)")
    times = parser.parse_args().times
    counts: Counter[str] = Counter()

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_sample_logs(folder / "logs", steps=STEPS)
        (folder / "server.py").write_text(SERVER)
        for trial in range(1, times + 1):
            for kind, slowdown in (("itself", 0.0), ("planted", SLOWDOWN)):
                began = time.monotonic()
                status, result = compare(folder, slowdown)
                changes = clear_changes(result)
                if slowdown:
                    counts["caught"] += status == 1 and ROUTE in result["regressions"]
                    counts["blamed another"] += any(not name.endswith(ROUTE) for name in result["regressions"])
                else:
                    counts["failed"] += status != 0
                    counts["saw a change"] += bool(changes)
                [warm] = [each["warm"] for each in result["routes"] if f"{each['method']} {each['route']}" == ROUTE]
                print(
                    f"{trial:2}/{times} {kind:7} exit {status}  {time.monotonic() - began:3.0f} s  "
                    f"ratio {warm['ratio']:.2f} ({warm['low']:.2f} to {warm['high']:.2f})  "
                    f"so far {counts['failed']} false alarms, {counts['caught']} caught  "
                    f"changed: {', '.join(changes) or 'nothing'}",
                    flush=True,
                )

    print(f"\nAgainst itself, {times} times, with --fail-above {FAIL_ABOVE}:")
    print(f"  failed {counts['failed']}; called any row faster or slower {counts['saw a change']}")
    print(f"With {ROUTE} {SLOWDOWN:.0%} slower, {times} times:")
    print(f"  failed and named it {counts['caught']}; blamed another route {counts['blamed another']}")


if __name__ == "__main__":
    main()
