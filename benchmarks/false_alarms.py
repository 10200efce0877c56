"""How often a healthy application gets a finding other than `hot` or `wait`, while others compete for its cores.

Runs go round `wall` and `both`, on a threaded server and an async one. Each has requests one at a time, then four.
"""

import argparse
import contextlib
import itertools
import json
import os
import subprocess
import sys
import tempfile

from harness import HERE, TBPROF

HEALTHY = HERE.parent / "tests" / "faults" / "healthy.py"
# Bursts and rests of random length, for ten minutes at most.
RIVAL = """
import random, time
end = time.monotonic() + 600
while time.monotonic() < end:
    burst = time.monotonic() + random.uniform(0.02, 0.5)
    while time.monotonic() < burst:
        pass
    time.sleep(random.uniform(0, 0.2))
"""


@contextlib.contextmanager
def rivals(count):
    started = [subprocess.Popen([sys.executable, "-I", "-c", RIVAL]) for _ in range(count)]
    try:
        yield
    finally:
        for rival in started:
            rival.kill()
            rival.wait()


def alarms(mode, server, rounds, folder, rival_count):
    with rivals(rival_count):
        command = [*TBPROF, mode, "--", sys.executable, HEALTHY, server, str(rounds)]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
    report = json.loads(subprocess.check_output([*TBPROF, "report", "--json"], cwd=folder))
    assert sum(row["count"] for row in report["routes"]) == 8 * rounds
    return [finding for finding in report["findings"] if finding["kind"] not in ("hot", "wait")]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--rounds", type=int, default=20, help="of eight requests, in each run")
    parser.add_argument("--rivals", type=int, default=2 * os.cpu_count())
    parser.add_argument("--keep", metavar="DIR", help="leave the recordings there")
    options = parser.parse_args()
    setups = itertools.cycle(itertools.product(("wall", "both"), ("wsgi", "asgi")))
    alarmed = 0
    with tempfile.TemporaryDirectory() as scratch:
        for number, (mode, server) in zip(range(options.runs), setups, strict=False):
            os.makedirs(folder := os.path.join(options.keep or scratch, str(number)), exist_ok=True)
            found = alarms(mode, server, options.rounds, folder, options.rivals)
            alarmed += bool(found)
            for finding in found:
                print(f"run {number}, {mode}, {server}: {finding['kind']} on {finding['route']}: {finding['text']}")
    print(
        f"{alarmed} of {options.runs} runs had a false alarm, beside {options.rivals} rivals on {os.cpu_count()} cores"
    )


if __name__ == "__main__":
    main()
