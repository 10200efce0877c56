"""Right answer: `work` has the wall and cpu seconds that the program prints, although it competes for its core.

With the argument `tiny` it is all tiny calls. Then most of both figures is due to tracing, and is not `work`'s.
"""

import os
import subprocess
import sys
import time

SPIN = "import time\nprint(flush=True)\nend = time.time() + 30\nwhile time.time() < end: pass"


def step():
    for _ in range(10000):
        pass


def tiny():
    pass


def work(call, times):
    for _ in range(times):
        call()


os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
rivals = [subprocess.Popen([sys.executable, "-I", "-c", SPIN], stdout=subprocess.PIPE) for _ in range(2)]
for rival in rivals:
    rival.stdout.readline()
wall, cpu = time.perf_counter(), time.thread_time()
work(*((tiny, 400_000) if sys.argv[1:] == ["tiny"] else (step, 500)))
print(time.perf_counter() - wall, time.thread_time() - cpu)
for rival in rivals:
    rival.kill()
    rival.communicate()
