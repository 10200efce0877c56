"""Right answer: `work` has the wall and cpu seconds that the program prints, although it competes for its core."""

import os
import subprocess
import sys
import time

SPIN = "import time\nprint(flush=True)\nend = time.time() + 30\nwhile time.time() < end: pass"


def step():
    for _ in range(10000):
        pass


def work():
    for _ in range(500):
        step()


os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
rivals = [subprocess.Popen([sys.executable, "-I", "-c", SPIN], stdout=subprocess.PIPE) for _ in range(2)]
for rival in rivals:
    rival.stdout.readline()
wall, cpu = time.perf_counter(), time.thread_time()
work()
print(time.perf_counter() - wall, time.thread_time() - cpu)
for rival in rivals:
    rival.kill()
    rival.communicate()
