"""How much each profiler slows real TensorBoard down. This is `make bench`."""

import argparse
import platform
import statistics
import subprocess
import sys
import sysconfig

from harness import HERE, TBPROF, Server, launcher, paired_ratio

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
ROUNDS = 5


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

    def start(self, options, profiler):
        flags = [
            f"--logdir={self._logs}",
            "--host=localhost",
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
        plain = self.start(*VARIANTS["unprofiled"])
        print(f"{'times unprofiled':20} loading    tour")
        for variant in variants:
            server = self.start(*VARIANTS[variant])
            ratios = [paired_ratio(work, server, plain, pairs) for work in (self.load, Server.tour)]
            print(f"{variant:20} {ratios[0]:7.2f} {ratios[1]:7.2f}", flush=True)
            server.kill()

    def evidence(self, pairs):
        """Each process has its own luck with memory layout, which is worth a few percent, so rounds get new ones."""
        print(f"\na tour with the evidence for findings, against one without: median and range of {ROUNDS} rounds")
        for mode in ("wall", "both"):
            ratios = []
            for _ in range(ROUNDS):
                servers = [self.start([mode], profiler) for profiler in ("none", "no evidence")]
                ratios.append(paired_ratio(Server.tour, *servers, pairs // 3))
                for server in servers:
                    server.kill()
            print(f"{mode:20} {statistics.median(ratios):7.2f} ({min(ratios):.2f} to {max(ratios):.2f})", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=15)
    parser.add_argument("--only", nargs="*", choices=[*VARIANTS, "evidence"], default=[*VARIANTS, "evidence"])
    arguments = parser.parse_args()
    print(f"Python {platform.python_version()}, median of {arguments.pairs} interleaved pairs")
    with launcher() as (scratch, launch):
        bench = Bench(scratch, launch)
        if variants := [variant for variant in arguments.only if variant in VARIANTS]:
            bench.slowdowns(variants, arguments.pairs)
        if "evidence" in arguments.only:
            bench.evidence(arguments.pairs)


if __name__ == "__main__":
    main()
