"""How the time to load a recording and write every report file grows from 5,000 functions to 50,000."""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import TBPROF, timed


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


def main():
    with tempfile.TemporaryDirectory() as scratch:
        for mode in ("wall", "both"):
            folders = [record(Path(scratch, f"{mode}-{count}"), mode, count) for count in (5_000, 50_000)]
            pairs = [[timed(render, folder) for folder in folders] for _ in range(5)]
            small, large = map(statistics.median, zip(*pairs, strict=True))
            ratio = statistics.median(many / few for few, many in pairs)
            print(f"{mode}: {small:.2f} s for 5,000 functions, {large:.2f} s for 50,000: {ratio:.1f} times")


if __name__ == "__main__":
    main()
