"""What tbprof.profile() costs to start and stop, what it leaves behind, and the memory of 1,000 budgeted tests."""

import asyncio
import platform
import queue
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

BLOCKS, TESTS, PAIRS = 300, 1000, 9
TEST = """
@pytest.mark.tbprof(max_queries=20, max_calls={{"test_many:price": 20}})
def test_{0}():
    for number in range(20):
        price(number)
"""
SUITE = """
import psutil, pytest, sqlite3
database, sizes = sqlite3.connect(":memory:"), []
def price(number):
    return database.execute("select ?", (number,)).fetchone()
@pytest.fixture(autouse=True)
def size():
    yield
    sizes.append(psutil.Process().memory_info().rss)
    if len(sizes) == {0}:
        print("\\ngrowth", (sizes[-1] - sizes[99]) / (len(sizes) - 100))
"""


def hooked_work():
    """Nothing but calls that tbprof patches or probes while a block is open."""
    jobs, lock, slots, database = queue.Queue(), threading.Lock(), threading.Semaphore(), sqlite3.connect(":memory:")

    async def turns():
        for _ in range(2000):
            with lock, slots:
                jobs.put(1), jobs.get()
            database.execute("select 1").fetchone()
            await asyncio.sleep(0)

    began = time.process_time()
    asyncio.run(turns())
    return time.process_time() - began


def empty_block():
    import tbprof

    began = time.perf_counter()
    with tbprof.profile():
        pass
    return time.perf_counter() - began


def left_behind():
    """After a block, against a process that has never had one."""
    ratios = []
    for _ in range(PAIRS):
        after, never = (float(subprocess.check_output([sys.executable, __file__, case])) for case in ("after", "never"))
        ratios.append(after / never)
    return statistics.median(ratios)


def growth_for_each_test(*, budgets):
    with tempfile.TemporaryDirectory() as folder:
        tests = "".join(map(TEST.format, range(TESTS)))
        source = SUITE.format(TESTS) + (tests if budgets else tests.replace("@pytest.mark", "# "))
        Path(folder, "test_many.py").write_text(source)
        output = subprocess.check_output([sys.executable, "-m", "pytest", "-qs"], cwd=folder, text=True)
    return float(output.partition("growth")[2].split()[0].rstrip("."))


def main():
    first, *later = (1000 * empty_block() for _ in range(1 + BLOCKS))
    print(f"Python {platform.python_version()}")
    print(f"the first block: {first:.0f} ms")
    p99 = statistics.quantiles(later, n=100)[-1]
    print(f"{BLOCKS} more: median {statistics.median(later):.2f} ms, p99 {p99:.2f} ms")
    print(f"hooked calls after a block, times never having had one: {left_behind():.2f}")
    for budgets in (True, False):
        size = growth_for_each_test(budgets=budgets) / 1000
        print(f"memory for each of tests 100 to {TESTS:,}, with{'' if budgets else 'out'} budgets: {size:.1f} kB")


if __name__ == "__main__":
    if sys.argv[1:] == ["after"]:
        empty_block()
    if sys.argv[1:]:
        print(min(hooked_work() for _ in range(5)))
    else:
        main()
