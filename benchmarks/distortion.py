"""How far each mode's shares are from those of a stopwatch in an unprofiled run."""

import argparse
import json
import platform
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import HERE, TBPROF
from stages import WORKLOADS

from tbprof.traffic.sample_logs import write_sample_logs

MODES = ("wall", "cpu", "both", "sample")


def run(command, folder):
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout


def stopwatch(output):
    return next(json.loads(line.removeprefix("STAGES")) for line in output.splitlines() if line.startswith("STAGES"))


def profiled(mode, program, folder, stages):
    """Each stage's seconds in the profile, and the wall seconds that they really took under it."""
    took = stopwatch(run([*TBPROF, *mode.split(), "--", *program], folder))["wall"]
    rows = json.loads(run([*TBPROF, "report", "--json"], folder))["functions"]
    ours = [row for row in rows if row["file"].endswith(("stages.py", "small_calls.py"))]
    seconds = {row["name"].rpartition(".")[2]: row["cumtime"] for row in ours}
    return {stage: seconds.get(stage, 0) for stage in stages}, sum(took.values())


def shares(runs):
    """The median over the runs, in points."""
    return {stage: statistics.median(100 * run[stage] / sum(run.values()) for run in runs) for stage in runs[0]}


def beside_the_loop(shown, true):
    """The worst error, had a stage and the plain loop been the whole program and equally long. No mix hides less."""
    if "plain_loop" not in true:
        return ""
    scales = {stage: shown[stage] / true[stage] for stage in true}
    errors = {stage: 100 * scale / (scale + scales["plain_loop"]) - 50 for stage, scale in scales.items()}
    worst = max(errors, key=lambda stage: abs(errors[stage]))
    return f"  {errors[worst]:+.1f} {worst}"


def measure(workload, modes, rounds, folder):
    program = [sys.executable, HERE / "stages.py", workload, folder / "logs"]
    truths, profiles = [], {mode: [] for mode in modes}
    for _ in range(rounds):
        truths.append(stopwatch(run(program, folder)))
        for mode in modes:
            profiles[mode].append(profiled(mode, program, folder, truths[0]["wall"]))
    truth = {clock: shares([run[clock] for run in truths]) for clock in ("wall", "cpu")}
    names = (f"{stage[:10]:>10}" for stage in truth["wall"])
    print(f"\n{workload:16}", *names, "  worst   total  slowdown  beside the loop")
    print(f"{'stopwatch':16}", *(f"{share:10.1f}" for share in truth["wall"].values()))
    for mode, runs in profiles.items():
        clock = "cpu" if "cpu" in mode else "wall"
        shown = shares([seconds for seconds, _ in runs])
        errors = [share - truth[clock][stage] for stage, share in shown.items()]
        pairs = list(zip(runs, truths, strict=True))
        total = statistics.median(sum(seconds.values()) / sum(true[clock].values()) for (seconds, _), true in pairs)
        slowdown = statistics.median(took / sum(true["wall"].values()) for (_, took), true in pairs)
        figures = f"{max(map(abs, errors)):7.1f} {total:7.2f} {slowdown:9.2f}{beside_the_loop(shown, truth[clock])}"
        print(f"{mode:16}", *(f"{error:+10.1f}" for error in errors), figures, flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--modes", nargs="+", default=MODES, help='such as wall, or "wall --raw"')
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=WORKLOADS)
    arguments = parser.parse_args()
    print(f"Python {platform.python_version()}, median of {arguments.rounds} interleaved rounds")
    print("Shares and their errors in points; the profile's total and the run's length in times unprofiled")
    with tempfile.TemporaryDirectory() as scratch:
        write_sample_logs(Path(scratch) / "logs", steps=300)
        for workload in arguments.workloads:
            measure(workload, arguments.modes, arguments.rounds, Path(scratch))


if __name__ == "__main__":
    main()
