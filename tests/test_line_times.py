"""The times in a line listing: awaits, recursion, and another tool on the hook."""

import re
import sys

import pytest
from listings import by_text, hits, picking
from support import CASES, PYTHON, profile_program, record

from tbprof.model import Function, Listing, Profile
from tbprof.render.lines import lines_file

TIMED = """
    import asyncio, time

    NAP = 0.05

    async def fetch():
        await asyncio.sleep(NAP)
        time.sleep(NAP)  # after an await

    async def handle():
        await fetch()
        try:
            await asyncio.wait_for(asyncio.Event().wait(), NAP)
        except asyncio.TimeoutError:
            pass

    async def stream():
        await asyncio.sleep(NAP)  # in a stream
        yield "chunk"

    async def cancelled():
        await asyncio.Event().wait()  # until cancelled

    async def consume():
        task = asyncio.create_task(cancelled())
        async for _ in stream():
            time.sleep(NAP)  # the consumer
        task.cancel()
        await asyncio.gather(handle(), handle())

    def parts():
        yield 1
        time.sleep(NAP)  # a later part

    def whole():
        yield from parts()

    def descend(depth):
        if depth:
            descend(depth - 1)
        else:
            time.sleep(NAP)  # at the bottom

    def ping(depth):
        return pong(depth) if depth else time.sleep(NAP)

    def pong(depth):
        return ping(depth - 1)

    async def crawl(depth):
        await asyncio.sleep(NAP / 5)
        if depth:
            await crawl(depth - 1)

    def stopwatch(name, work):
        began = time.perf_counter()
        work()
        print("took", name, time.perf_counter() - began)

    stopwatch("consume", lambda: asyncio.run(consume()))
    stopwatch("whole", lambda: list(whole()))
    stopwatch("descend", lambda: descend(20))
    stopwatch("ping", lambda: ping(20))
    stopwatch("crawl", lambda: asyncio.run(crawl(4)))
"""
NAP = 0.049  # a loop's timer may be early by its clock's resolution


@pytest.fixture(scope="module")
def timed(tmp_path_factory):
    return profile_program("lines", tmp_path_factory.mktemp("timed"), TIMED, "--function=app")


@pytest.mark.every_python
def test_a_line_has_the_time_that_it_awaited_but_not_its_consumers(timed):
    counted, spent = hits(timed), by_text(timed, "time")
    least = {
        "await asyncio.sleep(NAP)": (2, 2 * NAP),
        "await fetch()": (2, 4 * NAP),
        "await asyncio.wait_for(asyncio.Event().wait(), NAP)": (2, 2 * NAP),
        "await asyncio.sleep(NAP)  # in a stream": (1, NAP),
        "await asyncio.Event().wait()  # until cancelled": (1, NAP),
        "yield from parts()": (1, NAP),
    }
    for line, (count, seconds) in least.items():
        assert (line, counted[line]) == (line, count)
        assert spent[line] >= seconds, line
    assert (
        spent['yield "chunk"'] + spent["await asyncio.sleep(NAP)  # in a stream"] <= spent["async for _ in stream():"]
    )


@pytest.mark.every_python
def test_a_functions_lines_add_up_to_its_time_however_deep_it_recurses(timed):
    rows = timed.report()["lines"]
    for name, took in re.findall(r"^took (\w+) (\S+)", timed.stdout, re.MULTILINE):
        assert NAP <= sum(row["time"] for row in rows if row["function"] == name) <= float(took), name
    assert hits(timed)["descend(depth - 1)"] == 20
    listing = (timed.folder / "profile-lines.txt").read_text()
    assert re.search(r"> +time.sleep\(NAP\)  # at the bottom", listing)
    assert re.findall(r"\((\w+)\) \(.*; recursive", listing) in (["descend", "crawl"], ["crawl", "descend"])


@pytest.mark.every_python
@pytest.mark.real_time
def test_the_cost_of_timing_tiny_lines_does_not_hide_the_slow_one(tmp_path):
    program = CASES / "uneven_lines.py"
    picks = picking(*(f"{program}:{name}" for name in ("work", "loop", "picked")))
    rows = record("lines", *picks, "--", PYTHON, program, cwd=tmp_path).report()["lines"]
    loop, sort, plain_calls, timed_calls = (
        row["time"] for row in sorted(rows, key=lambda row: row["line"]) if row["function"] == "work"
    )
    assert sort > max(loop, plain_calls, timed_calls)  # by a stopwatch, six times each of them


def test_without_corrections_a_listing_says_what_it_lacks():
    """As in recordings of format 1."""

    def listing(name, *source, never_ran=()):
        lines = set(range(2, len(source) + 1))
        ran = lines - set(never_ran)
        times = {line: line * 10**6 for line in ran}
        return Listing(Function(name, "app.py", 1, "/app.py"), list(source), lines, dict.fromkeys(ran, 1), times)

    listings = [
        listing("Tree.walk", "def walk(self, depth):", "    work()", "    return [self.walk(depth - 1)]"),
        listing("Tree.count", "def count(self):", '    return count(2) + "".count("a")'),
        listing("count", "def count(depth):", "    return depth and count(depth - 1)"),
        listing("shallow", "def shallow(again):", "    if again:", "        shallow(False)", never_ran=[3]),
        listing("fetch", "async def fetch():", "    await reply()"),
    ]
    text = lines_file(Profile("lines", ("wall",), listings=listings))
    headings = dict(re.findall(r"^app\.py:\d+\(([\w.]+)\) \((.*)", text, re.MULTILINE))
    marked = {name: remark.startswith("recursive, so it has no total") for name, remark in headings.items()}
    assert marked == {"Tree.walk": True, "Tree.count": False, "count": True, "shallow": False, "fetch": False}
    assert re.findall(r"> +(work\(\)|return \[self)", text) == ["work()"]
    assert [name for name, remark in headings.items() if "without the time spent at an await" in remark] == ["fetch"]


@pytest.mark.every_python
def test_a_tool_that_takes_the_trace_hook_for_a_while(tmp_path):
    source = """
        import sys
        def work():
            return 1
        def later():
            return 2
        before = sys.gettrace()
        sys.settrace(lambda *event: None)
        work()
        sys.settrace(before)
        later()
    """
    run = profile_program("lines", tmp_path, source, "--function=app")
    assert not run.report().warns("never called")
    assert "never called" not in (tmp_path / "profile-lines.txt").read_text()
    shares_the_hook = sys.version_info >= (3, 12)
    assert run.report().warns("took the trace hook") is not shares_the_hook
    assert hits(run) == {"return 1": int(shares_the_hook), "return 2": 1}
