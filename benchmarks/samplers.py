"""`tbprof sample` beside other samplers, each at 1,000 samples a second: what it costs, and how true its shares are."""

import argparse
import importlib.util
import json
import platform
import re
import statistics
import subprocess
import sys
import sysconfig
import tempfile
from collections import Counter
from pathlib import Path

import fine_stages
from harness import HERE, TBPROF

from tbprof.traffic.sample_logs import write_sample_logs

WORKLOADS = ("tensorboard", "shapes", *fine_stages.WORKLOADS)
PY_SPY = Path(sysconfig.get_path("scripts"), "py-spy")


def run(command, folder, check=True):
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=check).stdout


def stopwatch(output):
    return json.loads(re.search(r"STAGES (.*)", output)[1])["wall"]


def folded(path):
    """For lines such as `a;b 12`, in either tool's spelling of a frame."""
    seconds = Counter()
    for line in path.read_text().splitlines():
        stack, _, samples = line.rpartition(" ")
        frames = (frame for frame in stack.split(";") if "stages.py" in frame)
        for function in {word for frame in frames for word in re.findall(r"(\w+)(?: \(|:\d+$)", frame)}:
            seconds[function] += int(samples) / 1000
    return seconds


def tbprof(program, folder):
    output = run([*TBPROF, "sample", "--", sys.executable, *program], folder)
    rows = json.loads(run([*TBPROF, "report", "--json", "--match=stages.py"], folder))["functions"]
    return output, {row["name"].rpartition(".")[2]: row["cumtime"] for row in rows}


def py_spy(*flags):
    def profile(program, folder):
        command = [PY_SPY, "record", "--rate=1000", "--idle", "--format=raw", "--output=folded", *flags]
        # It may end with an error, having lost the race to reap its own child.
        return run([*command, "--", sys.executable, *program], folder, check=False), folded(folder / "folded")

    return profile


def pythons_own(program, folder):
    command = [sys.executable, "-m", "profiling.sampling", "run", "-r", "1khz", "-a", "--collapsed", "-o", "folded"]
    return run([*command, *program], folder), folded(folder / "folded")


def pyinstrument(program, folder):
    command = [sys.executable, "-m", "pyinstrument", "--show-all", "-r", "json", "-o", "tree.json"]
    output, seconds = run([*command, *program], folder), Counter()
    frames = [json.loads((folder / "tree.json").read_text())["root_frame"]]
    for frame in frames:
        if (frame["file_path"] or "").endswith("stages.py"):
            seconds[frame["function"]] += frame["time"]
        frames += frame["children"]
    return output, seconds


SAMPLERS = {
    "tbprof": tbprof,
    **({"py-spy": py_spy(), "py-spy-nonblocking": py_spy("--nonblocking")} if PY_SPY.exists() else {}),
    **({"pyinstrument": pyinstrument} if importlib.util.find_spec("pyinstrument") else {}),
    **({"profiling.sampling": pythons_own} if sys.version_info >= (3, 15) else {}),
}


def shares(runs):
    return {stage: statistics.median(100 * run[stage] / (sum(run.values()) or 1) for run in runs) for stage in runs[0]}


def worst_error(seen, truths):
    truth = shares(truths)
    return max(abs(share - truth[stage]) for stage, share in shares(seen).items())


def measure(workload, names, rounds, folder):
    program = [HERE / ("fine_stages.py" if workload in fine_stages.WORKLOADS else "stages.py"), workload, "logs"]
    truths, took, seen = [], {name: [] for name in names}, {name: [] for name in names}
    for _ in range(rounds):
        truths.append(stages := stopwatch(run([sys.executable, *program], folder)))
        for name in names:
            (folder / "folded").unlink(missing_ok=True)
            output, seconds = SAMPLERS[name](program, folder)
            took[name].append(stopwatch(output))
            seen[name].append({stage: seconds.get(stage, 0) for stage in stages})
    for name in names:
        slowdown = min(sum(each.values()) for each in took[name]) / min(sum(each.values()) for each in truths)
        pairs = zip(seen[name], took[name], strict=True)
        total = statistics.median(sum(shown.values()) / sum(real.values()) for shown, real in pairs)
        errors = (f"{worst_error(seen[name], reference):11.1f}" for reference in (truths, took[name]))
        print(f"{workload:12} {name:22} {slowdown:8.2f}", *errors, f"{total:7.2f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", nargs="+", choices=SAMPLERS, default=list(SAMPLERS))
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=WORKLOADS)
    arguments = parser.parse_args()
    print(f"Python {platform.python_version()}, {arguments.rounds} interleaved rounds. Slowdown: best round over best.")
    print("Errors: the worst stage's median share, in points, against a stopwatch in unprofiled runs and in the same.")
    print(f"{'':35} slowdown  unprofiled    same run   total")
    with tempfile.TemporaryDirectory() as scratch:
        write_sample_logs(Path(scratch) / "logs", steps=300)
        for workload in arguments.workloads:
            measure(workload, arguments.only, arguments.rounds, Path(scratch))


if __name__ == "__main__":
    main()
