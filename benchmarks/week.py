"""Opens windows on a made-up week at 50 requests a second. Making it takes two minutes and 1 GB of disk.

Usage: week.py [FOLDER], where FOLDER keeps the week for another time.
"""

import gzip
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import TBPROF

from tbprof.recording import store
from tbprof.recording.steps import archive_path
from tbprof.recording.writer import FORMAT_VERSION, RUN_FILE, Writer

SECOND = 10**9
RATE, ROUTES, FUNCTIONS, STACKS, STACKS_IN_A_STEP = 50, 20, 3000, 40_000, 300
# Each archive has the same 1,000 s, but for the digits of its moments that come before the last twelve.
ARCHIVE, ARCHIVES, MARK = 1000 * SECOND, 605, 7777777
LAUNCH = 1000 * ARCHIVE
MONDAY = 1_767_571_200  # 2026-01-05T00:00Z
COLUMNS = ("wall", "waited", "awaiting", "overlap", "gil", "gc", "core", "queue")
WINDOWS = {"1 minute": "14:01", "10 minutes": "14:10", "100 minutes": "15:40"}


def define(file, choose):
    """Returns the nodes of each route's tree."""
    process = {"pid": 7, "parent": 1, "forked": False, "argv": ["shop"], "stdlib": "/usr/lib/python3.13"}
    file.add("process", version=FORMAT_VERSION, time=LAUNCH, **process)
    file.add("mark", name="ready", time=LAUNCH)
    file.add("functions", rows=[(f"function_{n}", f"/srv/shop/part_{n % 90}.py", n, 0) for n in range(FUNCTIONS)])
    file.add(
        "statements", rows=[(f"select * from table_{n} where id = ?", "/srv/db.py", "get", 9) for n in range(ROUTES)]
    )
    nodes, trees = [], [[] for _ in range(ROUTES)]
    for number in range(STACKS):
        tree = trees[route := number % ROUTES]
        nodes.append(
            (choose.choice(tree[len(tree) // 3 :]) if tree else -1, choose.randrange(FUNCTIONS), route + 3, "main")
        )
        tree.append(number)
    file.add("nodes", nodes=nodes, sites=[])
    for route in range(ROUTES):
        file.add("activity", tag=route + 3, kind="requests", route=f"GET /page/{route}", unit="http")
        file.add("served", tag=route + 3, route=f"GET /page/{route}", time=LAUNCH)
    return trees


def step(start, trees, choose):
    def times(wall):
        return [wall, 0, 0, 0, 0, 0, 0, 0]

    units = [
        (choose.randrange(ROUTES), start + choose.randrange(2 * SECOND), round(choose.lognormvariate(15.5, 0.6)))
        for _ in range(2 * RATE)
    ]
    rows = [(7, "main", f"GET /page/{route}", at, took, 200, 900, 0, took, 0, 0, 0, 0) for route, at, took in units]
    yield {"type": "requests", "columns": ("work", "wait", "cost", "gil", "gc"), "rows": rows}
    each = STACKS_IN_A_STEP // len(units)
    costs = [(choose.choice(trees[route]), *times(took // each)) for route, _, took in units for _ in range(each)]
    yield {"type": "stacks", "columns": COLUMNS, "costs": costs, "running": [], "time": start}
    kept = [
        {"tag": route + 3, "start": at, "duration": took, "why": why, "rows": [(trees[route][9], *times(took))]}
        for (route, at, took), why in zip(units, ("slow", "usual") * 4, strict=False)
    ]
    yield {"type": "kept_units", "columns": COLUMNS, "units": kept}
    yield {"type": "query_sums", "rows": [(f"GET /page/{n}", n, 5, 5, 1, 10**6, 10**5, 0) for n in range(ROUTES)]}
    yield {"type": "resident", "rows": [(start + n * SECOND // 4, 10**8) for n in range(8)]}
    yield {"type": "step", "start": start, "end": start + 2 * SECOND}


def make_week(folder):
    recording, choose, end = store.create(folder, "sample"), random.Random(1), LAUNCH + ARCHIVES * ARCHIVE
    log, file = Writer(str(recording / RUN_FILE)), Writer(str(recording / f"7-{LAUNCH}.jsonl"))
    run = {"mode": "sample", "clocks": ["wall", "cpu"], "target": "shop", "cwd": "/srv", "children": True}
    log.add("run", version=FORMAT_VERSION, masked=True, started=MONDAY, time=LAUNCH, sample_interval=10**6, **run)
    log.add("clock", time=LAUNCH, epoch=MONDAY * SECOND, utc_offset=0, zone="UTC")
    log.add("ended", time=end, status=0, stopped=True)
    trees = define(file, choose)
    file.add("end", how="exit", time=end, cpu=0, memory=0)
    log.flush()
    file.flush()
    starts = range(MARK * ARCHIVE, (MARK + 1) * ARCHIVE, 2 * SECOND)
    records = (record for start in starts for record in step(start, trees, choose))
    text = "".join(json.dumps(record, separators=(",", ":")) + "\n" for record in records).encode()
    for start in range(LAUNCH, end, ARCHIVE):
        number = start // ARCHIVE
        steps = text.replace(b"%d" % ((MARK + 1) * ARCHIVE), b"%d" % (start + ARCHIVE)).replace(
            b"%d" % MARK, b"%d" % number
        )
        archive_path(Path(file.path), start, start + ARCHIVE).write_bytes(gzip.compress(steps, 1))


def measure(folder, *arguments):
    """Its output, seconds, seconds of cpu and peak megabytes."""
    began = time.perf_counter()
    with subprocess.Popen([*TBPROF, *arguments], cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return output, time.perf_counter() - began, usage.ru_utime + usage.ru_stime, megabytes


def main(folder):
    if not store.recordings(folder):
        make_week(folder)
    size = sum(path.stat().st_size for path in store.newest(folder).iterdir())
    print(f"{RATE * ARCHIVES * ARCHIVE // SECOND:,} requests and {STACKS:,} stacks, in {size / 1e6:,.0f} MB")
    for name, until in WINDOWS.items():
        window = ("--since=2026-01-08T14:00", f"--until={until}")
        output, seconds, cpu, megabytes = sorted(
            (measure(folder, "report", *window) for _ in range(3)), key=lambda m: m[1]
        )[1]
        extent = output.splitlines()[0].rpartition("  ")[2]
        print(f"{name}: {seconds:.1f} s ({cpu:.1f} s of cpu), {megabytes:.0f} MB; {extent}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch))
