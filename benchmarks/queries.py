"""What counting statements costs, and whether it bends the shares.

The same program runs unprofiled, under `tbprof wall` with sqlite3's integration, and under it without: importing only
`_sqlite3` leaves the driver unhooked. Its statements are as quick as any can be, so this is the worst case.
"""

import argparse
import json
import platform
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import TBPROF

PROGRAM = """
import json, sys, time
from tbprof.middleware import WSGIMiddleware

driver, size = __import__(sys.argv[1]), int(sys.argv[2])
db = driver.connect(":memory:")
db.execute("CREATE TABLE item (id INTEGER PRIMARY KEY, name)")
db.executemany("INSERT INTO item VALUES (?, ?)", ((n, str(n)) for n in range(size)))

def with_a_parameter():
    for n in range(size):
        db.execute("SELECT name FROM item WHERE id = ?", (n,)).fetchone()

def with_a_new_literal():
    for n in range(size):
        db.execute(f"SELECT name FROM item WHERE id = {n}").fetchone()

def one_row_of_many():
    for row in db.execute("SELECT * FROM item"):
        pass

def no_database():
    for n in range(size):
        sorted(str(n) * 8)

def app(environ, start_response):
    seconds = {}
    for stage in (with_a_parameter, with_a_new_literal, one_row_of_many, no_database):
        began = time.perf_counter()
        stage()
        seconds[stage.__name__] = time.perf_counter() - began
    with open("seconds.json", "w") as file:
        json.dump(seconds, file)
    return []

WSGIMiddleware(app)({"PATH_INFO": "/"}, None)
"""
WAYS = {
    "plain": ([], "sqlite3"),
    "unhooked": ([*TBPROF, "wall", "--"], "_sqlite3"),
    "hooked": ([*TBPROF, "wall", "--"], "sqlite3"),
}


def run(way, size):
    """Each stage's seconds by the stopwatch, and as the report has them."""
    launcher, driver = WAYS[way]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "app.py").write_text(PROGRAM)
        command = [*launcher, sys.executable, "app.py", driver, str(size)]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        stopwatch = json.loads(Path(folder, "seconds.json").read_text())
        if not launcher:
            return stopwatch, stopwatch
        report = json.loads(subprocess.check_output([*TBPROF, "report", "--json"], cwd=folder))
    if bool(report["queries"]) != (way == "hooked"):
        sys.exit(f"the {way} run has {len(report['queries'])} statements")
    return stopwatch, {row["name"]: row["cumtime"] for row in report["functions"] if row["name"] in stopwatch}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=30_000)
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    rounds = [{way: run(way, options.size) for way in WAYS} for _ in range(options.rounds)]
    print(f"Python {platform.python_version()}, medians of {options.rounds} interleaved rounds")
    print(f"{'':20}{'microseconds each':>30}{'hooked /':>10}{'share in the report, %':>30}")
    columns = "".join(f"{way:>10}" for way in WAYS)
    print(f"{'':20}{columns}{'unhooked':>10}{columns}")
    for stage in rounds[0]["plain"][0]:
        times = [statistics.median(each[way][0][stage] for each in rounds) / options.size * 1e6 for way in WAYS]
        ratio = statistics.median(each["hooked"][0][stage] / each["unhooked"][0][stage] for each in rounds)
        shares = [statistics.median(e[way][1][stage] / sum(e[way][1].values()) for e in rounds) * 100 for way in WAYS]
        print(f"{stage:20}" + "".join(f"{figure:10.2f}" for figure in (*times, ratio, *shares)))


if __name__ == "__main__":
    main()
