"""What a unit of work adds to a small request, and what integrations cost a program that uses none of them.

Each figure compares `tbprof wall` with itself, with units turned off. --queues turns off only the watching of queues.
"""

import argparse
import contextlib
import platform
import socket
import statistics
import subprocess
import sys
import tempfile
import time

from harness import HERE, Server
from small_servers import SERVERS

BATCH = 20
RECORD = """
import sys
from dataclasses import replace
from pathlib import Path
from tbprof import runner
from tbprof.modes.mode import yappi_mode
from tbprof.targets.choose import TargetOptions
mode = yappi_mode("wall")
mode = replace(mode, settings={**mode.settings, "labels": sys.argv[1] == "True"})
with runner.record(runner.RunOptions(TargetOptions(after_dashes=tuple(sys.argv[2:])), Path(".")), mode):
    pass
"""
# The agent is not in sys.modules, but the collector knows its functions.
NO_LIBRARY = """
import gc, time, types
began = time.process_time()
import csv, decimal, difflib, fractions, json, statistics, tarfile, textwrap
for _ in range(200):
    textwrap.fill(json.dumps(list(range(100))))
print(time.process_time() - began)
print(*{f.__globals__["__name__"] for f in gc.get_objects() if type(f) is types.FunctionType and "INTEGRATION" in f.__globals__})
"""  # noqa: E501
WITHOUT_QUEUES = """
import runpy, sys
watch = sys._tbprof.sessions.queue_watch
if sys.argv[1] == "False":
    watch.stop()
    watch.arrivals.find_descriptor = watch.arrivals.note = lambda *_: watch.arrivals.UNKNOWN
del sys.argv[:2]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def recording(with_units, *command):
    return [sys.executable, "-c", RECORD, str(with_units), sys.executable, *command]


@contextlib.contextmanager
def serving(name, is_on, only_queues, scratch):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    program = HERE / "small_servers.py", name, port
    command = recording(True, "-c", WITHOUT_QUEUES, is_on, *program) if only_queues else recording(is_on, *program)
    server = Server(command, scratch)
    server.port, deadline = port, time.monotonic() + 120
    try:
        while True:
            try:
                for _ in range(5):
                    batch(server)
                break
            except OSError:
                if server.process.poll() is not None or time.monotonic() > deadline:
                    sys.exit(f"{name} did not start:\n{server.log.read_text()}")
                time.sleep(0.05)
        yield server
    finally:
        server.kill()


def batch(server):
    """One request's latency, and the server's cpu time for it."""
    began = time.perf_counter()
    readings = [int(server.get("/item/small")) for _ in range(BATCH)]
    return (time.perf_counter() - began) / BATCH, (readings[-1] - readings[0]) / (BATCH - 1) / 1e9


def unit_cost(name, launches, pairs, only_queues, scratch):
    results = []
    # Each process has its own luck with memory layout, which is worth a few percent.
    for _ in range(launches):
        with (
            serving(name, True, only_queues, scratch) as subject,
            serving(name, False, only_queues, scratch) as reference,
        ):
            for pair in range(pairs):
                taken = {
                    server: batch(server) for server in ((subject, reference) if pair % 2 else (reference, subject))
                }
                (latency, cpu), (bare_latency, bare_cpu) = taken[subject], taken[reference]
                results.append((latency / bare_latency, cpu / bare_cpu, 1e6 * bare_cpu, 1e6 * (cpu - bare_cpu)))
    print("{:20} {:8.3f} {:8.3f} {:10.0f} {:8.0f}".format(name, *map(statistics.median, zip(*results, strict=True))))


def idle_cost(launches, scratch):
    def run(with_units):
        output = subprocess.check_output(
            recording(with_units, "-c", NO_LIBRARY), cwd=scratch, stderr=subprocess.DEVNULL, text=True
        )
        seconds, *loaded = output.split()
        return float(seconds), loaded

    pairs = [(run(True), run(False)) for _ in range(launches)]
    ratio = statistics.median(subject[0] / reference[0] for subject, reference in pairs)
    print(f"no library imported: cpu {ratio:.3f}, integrations loaded: {', '.join(pairs[0][0][1]) or 'none'}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--launches", type=int, default=3)
    parser.add_argument("--pairs", type=int, default=40)
    parser.add_argument("--only", nargs="*", choices=[*SERVERS, "idle"], default=[*SERVERS, "idle"])
    parser.add_argument("--queues", action="store_true", help="turn only the watching of queues off")
    arguments = parser.parse_args()
    print(f"Python {platform.python_version()}, medians of interleaved pairs, as times the figure without")
    print(f"{'':20}  latency      cpu  µs without  µs more")
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.only:
            if name == "idle":
                idle_cost(3 * arguments.launches, scratch)
            else:
                unit_cost(name, arguments.launches, arguments.pairs, arguments.queues, scratch)


if __name__ == "__main__":
    main()
