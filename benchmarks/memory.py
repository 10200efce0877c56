"""`tbprof memory` beside plain memray, on TensorBoard. Takes about six minutes."""

import argparse
import re
import statistics
import sys
import urllib.parse
from collections import defaultdict

import psutil
from harness import HERE, TBPROF, Server, launcher, paired_ratio

from tbprof.traffic.sample_logs import write_sample_logs

PATH = "/data/plugin/scalars/tags"
BATCH = 20
TENSORBOARD = [HERE / "tensorboard_under.py", "none"]
MEMRAY = [sys.executable, "-m", "memray", "run", "--quiet", "--aggregate", "--output=capture.bin"]
COMMANDS = {
    "none": [sys.executable, *TENSORBOARD],
    "memray": [*MEMRAY, *TENSORBOARD],
    "tbprof": [*TBPROF, "memory", "--", sys.executable, *TENSORBOARD],
    "memray, small objects": [*MEMRAY, "--trace-python-allocators", *TENSORBOARD],
    "tbprof, small objects": [*TBPROF, "memory", "--small-objects", "--", sys.executable, *TENSORBOARD],
}
PAIRS = [
    ("tbprof", "memray"),
    ("tbprof", "none"),
    ("tbprof, small objects", "memray, small objects"),
    ("tbprof, small objects", "none"),
]


def slowdown(start, logs, arguments):
    run = urllib.parse.quote(str(min(path.parent for path in logs.rglob("events.*"))))

    def loading(server):
        assert server.get(f"/load?{run}") == b""

    def small_requests(server):
        for _ in range(BATCH):
            assert server.get(PATH)

    ratios = defaultdict(list)
    # Each process has its own luck with memory layout, which is worth a few percent.
    for _ in range(arguments.rounds):
        servers = {name: start(name) for name in COMMANDS}
        for work, pairs in ((Server.tour, 1), (loading, 3), (small_requests, 9)):
            for server in servers.values():
                work(server)
            for subject, reference in PAIRS:
                ratio = paired_ratio(work, servers[subject], servers[reference], pairs)
                ratios[subject, reference, work.__name__].append(ratio)
        for server in servers.values():
            server.kill()
    print(f"slowdown in interleaved pairs: the median and range of {arguments.rounds} rounds with fresh servers")
    for (subject, reference, work), found in sorted(ratios.items()):
        print(f"{subject} / {reference}, {work}: {statistics.median(found):.2f} ({min(found):.2f} to {max(found):.2f})")


def _resident(server):
    family = psutil.Process(server.process.pid)
    return [family, *family.children()][-1].memory_info().rss


def _disk(server):
    """The bytes that the profiler left, and those of them that are the timeline's rows."""
    files = [*server.folder.glob(".tbprof/*/*.jsonl"), *server.folder.glob("capture.bin")]
    lines = [line for path in files if path.suffix == ".jsonl" for line in path.read_bytes().splitlines()]
    timeline = re.compile(rb'"type": ?"(requests|threads|events|resident)"')
    return sum(path.stat().st_size for path in files), sum(len(line) for line in lines if timeline.search(line))


def growth(start, logs, arguments):
    print("requests  profiler  server's memory  largest peak      disk  of which timeline  Ctrl-C to exit")
    for count in (arguments.requests // 10, arguments.requests):
        for name in ("none", "memray", "tbprof"):
            server = start(name)
            for _ in range(count):
                assert server.get(PATH) is not None
            resident = _resident(server)
            seconds, peak = server.interrupt()
            if name == "tbprof":
                assert sum(route["count"] for route in server.report()["routes"]) == count
            disk, timeline = _disk(server)
            sizes = f"{resident / 1e6:12.0f} MB  {peak / 1e6:9.0f} MB  {disk / 1e6:5.2f} MB  {timeline / 1e6:14.2f} MB"
            print(f"{count:8,}  {name:8}  {sizes}  {seconds:12.1f} s", flush=True)


def main():
    parts = {"slowdown": slowdown, "growth": growth}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="*", choices=parts, default=parts)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--requests", type=int, default=10_000)
    arguments = parser.parse_args()
    with launcher() as (scratch, launch):
        logs = scratch / "logs"
        write_sample_logs(logs, steps=200)
        flags = [f"--logdir={logs}", "--host=localhost", "--port=0", "--load_fast=false", "--reload_interval=0"]
        for part in arguments.only:
            parts[part](lambda name: launch([*COMMANDS[name], *flags]), logs, arguments)


if __name__ == "__main__":
    main()
