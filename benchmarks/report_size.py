"""How the cost of loading a recording and writing every report file grows with its functions, and its requests.

Usage: report_size.py [functions|requests] [SIZE]. Each is measured at a tenth of SIZE and at SIZE.
"""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import TBPROF, timed

ONE_REQUEST = """
from tbprof.middleware import WSGIMiddleware

def app(environ, start_response):
    start_response("200 OK", [])
    return [b"ok"]

list(WSGIMiddleware(app)({"REQUEST_METHOD": "GET", "PATH_INFO": "/"}, lambda *_: None))
"""
BATCH = 2_000  # about what a busy server writes at a time


def record(folder, mode, count):
    folder.mkdir()
    # A tree of calls, ten wide.
    callees = (range(10 * number + 1, min(10 * number + 11, count)) for number in range(count))
    lines = [f"def f{number}(): return [{', '.join(f'f{n}()' for n in below)}]" for number, below in enumerate(callees)]
    (folder / "app.py").write_text("\n".join([*lines, "f0()"]))
    subprocess.run([*TBPROF, mode, "--", sys.executable, "app.py"], cwd=folder, capture_output=True, check=True)
    return folder


def render(folder):
    subprocess.run([*TBPROF, "report", "--write"], cwd=folder, capture_output=True, check=True)


def by_functions(scratch, size=50_000):
    for mode in ("wall", "both"):
        folders = [record(Path(scratch, f"{mode}-{count}"), mode, count) for count in (size // 10, size)]
        pairs = [[timed(render, folder) for folder in folders] for _ in range(5)]
        small, large = map(statistics.median, zip(*pairs, strict=True))
        ratio = statistics.median(many / few for few, many in pairs)
        print(f"{mode}: {small:.2f} s for {size // 10:,} functions, {large:.2f} s for {size:,}: {ratio:.1f} times")


def with_requests(folder, count):
    """A real recording, with requests added at their dearest: all slow, and each with a thread and a collection."""
    folder.mkdir()
    (folder / "app.py").write_text(ONE_REQUEST)
    subprocess.run([*TBPROF, "wall", "--", sys.executable, "app.py"], cwd=folder, capture_output=True, check=True)
    (journal,) = folder.glob(".tbprof/*/[0-9]*.jsonl")
    now, choose = time.monotonic_ns(), random.Random(0)
    with journal.open("a") as file:
        for first in range(0, count, BATCH):
            requests, threads, events, began = [], [], [], now
            for number in range(first, min(first + BATCH, count)):
                took = round(choose.lognormvariate(19, 0.3))
                route = "GET /most" if number % 10 else f"GET /page-{number % 70}"
                requests.append([number, "worker", route, now, took, 200, 512, 0, took - 2000, 1000, 1000, 0, 0])
                threads.append([number, "worker"])
                events.append(["gc", "generation 0", number, now, took // 10, "", 0, ""])
                now += took
            for kind, rows in (("requests", requests), ("threads", threads), ("events", events)):
                columns = {"columns": ["work", "wait", "cost", "gil", "gc"]} if kind == "requests" else {}
                print(json.dumps({"type": kind, **columns, "rows": rows}), file=file)
            print(json.dumps({"type": "step", "start": began, "end": now}), file=file)
    return folder


def report_and_peak(folder):
    """The JSON of a report that also writes every file, its peak memory, and its cpu time."""
    with subprocess.Popen([*TBPROF, "report", "--write", "--json"], cwd=folder, stdout=subprocess.PIPE) as process:
        report = json.load(process.stdout)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    return report, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024), usage.ru_utime + usage.ru_stime


def by_requests(scratch, size=1_000_000):
    for count in (size // 10, size):
        folder = with_requests(Path(scratch, f"requests-{count}"), count)
        report, peak, seconds = report_and_peak(folder)
        counted = sum(row["count"] for row in report["routes"] if row["route"] != "/")
        assert counted == count, counted
        trace, page = ((folder / name).stat().st_size / 1e6 for name in ("profile-trace.json", "profile.html"))
        sizes = f"trace {trace:.1f} MB, page {page:.1f} MB"
        print(f"{count:,} requests, all counted: {seconds:.1f} s of cpu, peak {peak / 1e6:.0f} MB, {sizes}")


def main():
    parts = {"functions": by_functions, "requests": by_requests}
    with tempfile.TemporaryDirectory() as scratch:
        for name in sys.argv[1:2] or parts:
            parts[name](scratch, *map(int, sys.argv[2:3]))


if __name__ == "__main__":
    main()
