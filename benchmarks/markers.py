"""What tbprof.profiler costs while nothing is being recorded, against a call of a method that does nothing."""

import platform
import statistics
import timeit

from harness import paired_ratio

from tbprof import profiler

CALLS, PAIRS = 50_000, 31
STATEMENTS = ("marker.mark()", "counter.increment()", "with task: pass", "task.start(); task.stop()", "decorated()")


class Nothing:
    def do(self):
        pass


def main():
    domain = profiler.Domain("bench")
    task, nothing = domain.new_task("task"), Nothing()
    names = {"marker": domain.new_marker("marker"), "counter": domain.new_counter("counter")}
    names |= {"task": task, "decorated": task(nothing.do), "nothing": nothing}
    empty = timeit.Timer("nothing.do()", globals=names)
    nanoseconds = statistics.median(empty.repeat(PAIRS, CALLS)) / CALLS * 1e9
    print(f"Python {platform.python_version()}, median of {PAIRS} interleaved pairs")
    print(f"times an empty method call ({nanoseconds:.0f} ns)")
    for statement in STATEMENTS:
        ratio = paired_ratio(lambda timer: timer.timeit(CALLS), timeit.Timer(statement, globals=names), empty, PAIRS)
        print(f"{ratio:6.1f}  {statement}")


if __name__ == "__main__":
    main()
