"""Whether a run's length grows faster than its job: live tasks, calls of exec, and requests, each at two sizes."""

import platform
import statistics
import subprocess
import sys
import tempfile
import time

from harness import TBPROF

ROUNDS = 3
TASKS = """
import asyncio, sys
async def wait(event): await event.wait()
async def main(count):
    event = asyncio.Event()
    tasks = [asyncio.create_task(wait(event)) for _ in range(count)]
    await asyncio.sleep(0)
    event.set()
    await asyncio.gather(*tasks)
asyncio.run(main(int(sys.argv[1])))
"""
EXECS = """
import sys
for number in range(int(sys.argv[1])):
    exec(compile(f"def made(): return {number}\\nmade()", f"made{number}.py", "exec"), {})
"""
REQUESTS = """
import contextlib, sys
from wsgiref.util import setup_testing_defaults
from tbprof.middleware import WSGIMiddleware
def application(environ, start_response):
    start_response("200 OK", [])
    yield str(sorted(range(200))).encode()
served = WSGIMiddleware(application)
for number in range(int(sys.argv[1])):
    setup_testing_defaults(environ := {"PATH_INFO": f"/page/{'abcde'[number % 5]}"})
    with contextlib.closing(served(environ, lambda *_: None)) as body:
        list(body)
"""
# The program's own peak, as tbprof's grows with the report that it writes.
PEAK = "import resource; print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)"
JOBS = {"live tasks": (TASKS, 2_000), "exec calls": (EXECS, 1_600), "requests": (REQUESTS, 10_000)}


def run(mode, program, size):
    """The seconds until the reports are written, and the program's peak megabytes."""
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        command = [*TBPROF, mode, "--", sys.executable, "-c", program + PEAK, str(size)]
        output = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout
        return time.perf_counter() - began, int(output.split()[0]) / (1e6 if sys.platform == "darwin" else 1e3)


def main():
    print(f"Python {platform.python_version()}, median of {ROUNDS} interleaved rounds")
    for job, (program, size) in JOBS.items():
        for mode in ("wall", "both"):
            rounds = [(*run(mode, program, size), *run(mode, program, 10 * size)) for _ in range(ROUNDS)]
            few, small, many, large = map(statistics.median, zip(*rounds, strict=True))
            sizes = f"{size:,}: {few:.2f} s, {small:.0f} MB; {10 * size:,}: {many:.2f} s, {large:.0f} MB"
            print(f"{job:10} {mode:4} {sizes}; {many / few:.1f} times as long", flush=True)


if __name__ == "__main__":
    main()
