"""How much each profiler slows real TensorBoard down, and how far `both` distorts it. This is `make bench`."""

import argparse
import contextlib
import platform
import signal
import subprocess
import sys
import sysconfig
from collections import Counter
from pathlib import Path

from harness import HERE, TBPROF, Server, launcher, paired_ratio

from tbprof.modes.sample import py_spy, source
from tbprof.recording.paths import Shortener
from tbprof.traffic.sample_logs import write_sample_logs

LINES = "--function=tensorboard.backend.event_processing.data_provider"
# For each: what tbprof is told, if it is tbprof, and which profiler the server starts by itself.
VARIANTS = {
    "unprofiled": (None, "none"),
    "empty hook": (None, "empty"),
    "cProfile": (None, "cProfile"),
    "both": (["both"], "none"),
    "both --no-builtins": (["both", "--no-builtins"], "none"),
    "sample": (["sample"], "none"),
    "lines": (["lines", LINES], "none"),
    "wall": (["wall"], "none"),
    "cpu": (["cpu"], "none"),
    "plain yappi": (None, "yappi"),
    "pyinstrument": (None, "pyinstrument"),
}
DISTORTION_ROUNDS = 30
APPLICATION = "TensorBoardWSGI.__call__"


def build_empty_hook(folder):
    module = folder / f"empty_hook{sysconfig.get_config_var('EXT_SUFFIX')}"
    linking = ["-undefined", "dynamic_lookup"] if sys.platform == "darwin" else []
    include = sysconfig.get_paths()["include"]
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-O2", *linking, "-I", include, HERE / "empty_hook.c", "-o", module], check=True
    )


class Bench:
    def __init__(self, scratch, launch):
        self._launch, self._logs = launch, scratch / "logs"
        write_sample_logs(self._logs, steps=300)
        self._one_run = min(self._logs.rglob("*tfevents*")).parent
        build_empty_hook(scratch)

    def start(self, variant):
        options, profiler = VARIANTS[variant]
        flags = [
            f"--logdir={self._logs}",
            "--port=0",
            "--load_fast=false",
            "--reload_interval=0",
            "--reload_task=blocking",
        ]
        command = [sys.executable, HERE / "tensorboard_under.py", profiler, *flags]
        server = self._launch([*TBPROF, *options, "--", *command] if options else command)
        for _ in range(2):
            self.load(server), server.tour()
        return server

    def load(self, server):
        assert server.get(f"/load?{self._one_run}") is not None

    def slowdowns(self, variants, pairs):
        plain = self.start("unprofiled")
        print(f"{'times unprofiled':20} loading    tour")
        for variant in variants:
            server = self.start(variant)
            ratios = [paired_ratio(work, server, plain, pairs) for work in (self.load, Server.tour)]
            print(f"{variant:20} {ratios[0]:7.2f} {ratios[1]:7.2f}", flush=True)
            server.interrupt() if VARIANTS[variant][0] else server.kill()

    def distortion(self):
        """The reference is py-spy by itself, pausing an unprofiled server for each sample so that it misreads none."""
        servers = {variant: self.start(variant) for variant in ("both", "sample", "unprofiled")}
        plain = servers["unprofiled"]
        with spied_on(plain) as raw:
            for _ in range(DISTORTION_ROUNDS):
                self.load(plain), plain.tour()
        cumulative, own = sampled_shares(raw.read_text())
        plain.kill()
        shares = {}
        for variant in ("both", "sample"):
            for _ in range(DISTORTION_ROUNDS):
                self.load(servers[variant]), servers[variant].tour()
            servers[variant].interrupt()
            rows = servers[variant].report("--activity=requests")["functions"]
            times = {(row["file"], row["line"], row["name"]): row["cumtime"] for row in rows}
            whole = max(row["cumtime"] for row in rows if row["name"] == APPLICATION)
            shares[variant] = {place: 100 * seconds / whole for place, seconds in times.items()}
        print("\nshare of cumulative time, for the ten functions with the most own time\npy-spy    both  sample")
        costliest = [function for function, _ in own.most_common(10)]
        for function in costliest:
            found = [share.get(function, 0) for share in shares.values()]
            print(*(f"{share:6.1f} " for share in (cumulative[function], *found)), function[2])
        for variant, share in shares.items():
            gap = max(abs(share.get(function, 0) - cumulative[function]) for function in costliest)
            print(f"largest difference for {variant}: {gap:.1f} points")


@contextlib.contextmanager
def spied_on(server):
    raw = server.folder / "py-spy.txt"
    options = [f"--pid={server.process.pid}", "--rate=200", "--idle", "--full-filenames", "--format=raw", "-o", raw]
    program = Path(sysconfig.get_path("scripts"), "py-spy")
    with subprocess.Popen([program, "record", *options], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as spy:
        spy.stdout.readline()
        try:
            yield raw
        finally:
            spy.send_signal(signal.SIGINT)
            spy.communicate()


def sampled_shares(raw):
    """Each function's share of the samples inside the application, and its own samples."""
    cumulative, own, shortener = Counter(), Counter(), Shortener()
    for frames, count in py_spy.parse(raw):
        found = [(frame, *source.definition(frame, sysconfig.get_path("stdlib"))) for frame in frames]
        functions = [(shortener.function(name, frame.path, line).file, line, name) for frame, name, line in found]
        if any(name == APPLICATION for _, _, name in functions):
            cumulative.update(dict.fromkeys(functions, count))
            own[functions[-1]] += count
    return {function: 100 * count / own.total() for function, count in cumulative.items()}, own


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=15)
    parser.add_argument("--only", nargs="*", choices=[*VARIANTS, "distortion"], default=[*VARIANTS, "distortion"])
    arguments = parser.parse_args()
    print(f"Python {platform.python_version()}, median of {arguments.pairs} interleaved pairs")
    with launcher() as (scratch, launch):
        bench = Bench(scratch, launch)
        if variants := [variant for variant in arguments.only if variant in VARIANTS]:
            bench.slowdowns(variants, arguments.pairs)
        if "distortion" in arguments.only:
            bench.distortion()


if __name__ == "__main__":
    main()
