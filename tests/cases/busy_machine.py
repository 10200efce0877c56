"""Right answer: `work` has the wall and cpu seconds that the program prints, although it competes for its core.

With the argument `tiny` it is all tiny calls. Then most of both figures is due to tracing, and is not `work`'s.
With `mixed` it is half `one_step` and half `many_steps`. They do the same additions, so they share the waits evenly.
"""

import os
import subprocess
import sys
import time

SPIN = "import time\nprint(flush=True)\nend = time.time() + 30\nwhile time.time() < end: pass"
ZEROS = [0] * 500


def step():
    sum(range(10000))


def tiny():
    pass


def one_step():
    sum(ZEROS * 20)


def many_steps():
    for _ in range(20):
        sum(ZEROS * 1)


def mixed():
    one_step()
    many_steps()


def work(call, times):
    for _ in range(times):
        call()


os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
rivals = [subprocess.Popen([sys.executable, "-I", "-c", SPIN], stdout=subprocess.PIPE) for _ in range(2)]
for rival in rivals:
    rival.stdout.readline()
wall, cpu = time.perf_counter(), time.thread_time()
work(*{"": (step, 500), "tiny": (tiny, 400_000), "mixed": (mixed, 4000)}["".join(sys.argv[1:])])
print(time.perf_counter() - wall, time.thread_time() - cpu)
for rival in rivals:
    rival.kill()
    rival.communicate()
