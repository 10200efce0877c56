"""The gain that a finding predicts, beside what following its advice saves a client of the unprofiled server.

Both are shares of the time that the route's clients waited. The programs are in tests/faults.
"""

import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile

from harness import HERE, TBPROF

FAULTS = HERE.parent / "tests" / "faults"
# By program and its arguments: the fault, the path that the client asks for, and the route where that differs.
CASES = {
    ("slow_pages.py",): [
        ("a query for each row, in a Django view", "/counts", "/counts"),
        ("a query for each row, in a Django template", "/books/", "[books.html]"),
    ],
    ("slow_views.py",): [
        ("a lazy relationship in SQLAlchemy", "/books", "/books"),
        ("8 urllib calls in a row", "/rates", "/rates"),
    ],
    ("slow_answers.py",): [
        ("20 httpx calls in a row", "/history", "/history"),
        ("FastAPI's jsonable_encoder", "/points", "/points"),
        ("a file streamed by lines", "/picture", "/picture"),
    ],
    ("slow_turns.py", "workers"): [("one thread for six clients", "/rates", "/rates")],
    ("slow_turns.py", "pool"): [("a connection held across a wait", "/summary", "/summary")],
    ("slow_turns.py", "loop"): [("a sleep on the event loop", "/answer", "/answer")],
}


def run(command, folder):
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def waited(command, folder):
    """The median by path, so that a first call's imports count on neither side."""
    waits = json.loads(re.search(r"^WAITED (.*)", run(command, folder), re.MULTILINE)[1])
    return {path: statistics.median(times) for path, times in waits.items()}


def predicted(report, route):
    (row,) = [row for row in report["routes"] if row["route"].endswith(route)]
    its = [f for f in report["findings"] if f"GET {row['route']}" in f["routes"]]
    first_calls = sum(f["evidence"].get("excess_seconds", 0) for f in its if "first_calls" in f["evidence"])
    advised = next((finding for finding in its if finding["advice"]), None)
    return advised["gain"] / (row["total"] - row["profiler_cost"] - first_calls) if advised else 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mode", default="wall")
    parser.add_argument("--pairs", type=int, default=3, help="of unprofiled runs, as it is and mended")
    options = parser.parse_args()
    print(f"{'fault':44} predicted  measured  error")
    for (program, *arguments), cases in CASES.items():
        command = [sys.executable, str(FAULTS / program), *arguments]
        with tempfile.TemporaryDirectory() as folder:
            run([*TBPROF, options.mode, "--", *command], folder)
            report = json.loads(run([*TBPROF, "report", "--json"], folder))
            pairs = [(waited(command, folder), waited([*command, "mended"], folder)) for _ in range(options.pairs)]
        for fault, path, route in cases:
            guess, truth = predicted(report, route), statistics.median(1 - new[path] / old[path] for old, new in pairs)
            print(f"{fault:44} {guess:9.0%} {truth:9.0%} {guess / truth - 1:+6.0%}", flush=True)


if __name__ == "__main__":
    main()
