"""How far `tbprof lines` is from a stopwatch, on a function whose lines are made to be hard to time.

python benchmarks/line_shares.py [--rounds N]
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

PROGRAM = Path(__file__).parent.parent / "tests" / "cases" / "uneven_lines.py"
PICKS = [f"--function={PROGRAM}:{name}" for name in ("work", "loop", "picked")]


def output(*command: object) -> str:
    return subprocess.run([sys.executable, *map(str, command)], check=True, capture_output=True, text=True).stdout


def one_round(folder: str) -> tuple[list[float], list[float], float]:
    """The seconds of each line of `work` by the stopwatch and by tbprof, and the slowdown."""
    plain = json.loads(output(PROGRAM))
    timed = output("-m", "tbprof", "lines", f"--out={folder}", *PICKS, "--", sys.executable, PROGRAM)
    rows = json.loads(output("-m", "tbprof", "report", f"--out={folder}", "--json"))["lines"]
    shown = [row["time"] for row in sorted(rows, key=lambda row: row["line"]) if row["function"] == "work"]
    return plain, shown, sum(json.loads(timed.splitlines()[0])) / sum(plain)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    count = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as folder:
        plains, showns, slowdowns = zip(*(one_round(folder) for _ in range(count)), strict=True)
    shares = []
    for name, rounds in (("stopwatch", plains), ("tbprof lines", showns)):
        best = [min(line) for line in zip(*rounds, strict=True)]
        shares.append([100 * seconds / sum(best) for seconds in best])
        print(f"{name:14}", *(f"{1000 * seconds:6.1f} ms" for seconds in best))
    worst = max(abs(true - shown) for true, shown in zip(*shares, strict=True))
    print(f"worst error in a line's share: {worst:.0f} points; slowdown {statistics.median(slowdowns):.1f}")


if __name__ == "__main__":
    main()
