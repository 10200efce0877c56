"""How long people wait for the report once a run has ended.

Usage: report_time.py [tornado|tensorboard|FOLDER]...

`tornado` records Tornado's own test suite under `both`, which leaves over a million stacks. A FOLDER is one where a run
was recorded. Either way, the end of the run is then repeated on that recording. `tensorboard` presses Ctrl-C on a
TensorBoard that has served a tour under `wall`.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import TBPROF, launcher

from tbprof.traffic.demo_logs import write_demo_logs

ROUNDS = 3
# What a recording command does once its program has exited. The first line says that its imports are done.
CONCLUDE = """
import gc, sys
from pathlib import Path
from tbprof.cli.pager import Screen
from tbprof.commands.record import conclude
from tbprof.recording import store
from tbprof.render.summary import View
from tbprof.report import describe
from tbprof.runner import Outcome

print(flush=True)
result = conclude(Outcome(store.newest(Path(sys.argv[1])), 0), Path())
Screen(no_pager=True).show(describe(result.analysis, View()), result.printed)
gc.freeze()
"""


def conclude(folder):
    """The seconds until the first screen and until the prompt, and the peak memory in MB."""
    command = [sys.executable, "-c", CONCLUDE, Path(folder).resolve()]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with tempfile.TemporaryDirectory() as out, subprocess.Popen(command, cwd=out, **pipes) as process:
        process.stdout.readline()
        began = time.perf_counter()
        process.stdout.readline()
        first_screen = time.perf_counter() - began
        process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        prompt = time.perf_counter() - began
        assert process.returncode == 0 and Path(out, "profile.html").exists()
    return first_screen, prompt, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def recorded(folder, name):
    first_screen, prompt, peak = map(statistics.median, zip(*(conclude(folder) for _ in range(ROUNDS)), strict=True))
    print(f"{name}: first screen after {first_screen:.1f} s, files and prompt after {prompt:.1f} s, peak {peak:.0f} MB")


def tornado():
    with tempfile.TemporaryDirectory() as folder:
        suite = [*TBPROF, "both", "--", sys.executable, "-m", "tornado.test.runtests"]
        subprocess.run(suite, cwd=folder, env={**os.environ, "NO_NETWORK": "1"}, capture_output=True, check=False)
        recorded(folder, "tornado")


def tensorboard():
    with launcher() as (scratch, launch):
        write_demo_logs(scratch / "logs")
        waits = []
        for _ in range(ROUNDS):
            server = launch([*TBPROF, "wall", f"--logdir={scratch / 'logs'}", "--port=0", "--load_fast=false"])
            server.tour()
            waits.append(server.interrupt()[0])
    print(f"tensorboard: prompt {statistics.median(waits):.2f} s after Ctrl-C")


if __name__ == "__main__":
    programs = {"tornado": tornado, "tensorboard": tensorboard}
    for name in sys.argv[1:] or programs:
        programs[name]() if name in programs else recorded(name, name)
