"""Whose time it is after a throw(), a cancellation or a time-out, and between the values of an async generator."""

import pytest
from support import CASES, MODES_WITH_CPU_HEAVY, profile_program

pytestmark = pytest.mark.every_python

PROGRAM = """
    import asyncio
    from kit import burn

    async def inner():
        try:
            await asyncio.sleep(30)
        finally:
            burn(0.02)
    async def middle(): await inner()
    async def outer(): await middle()

    async def cancel():
        task = asyncio.create_task(outer())
        await asyncio.sleep(0.05)
        task.cancel()
        await asyncio.wait([task])

    async def time_out():
        try: await asyncio.wait_for(outer(), 0.05)
        except asyncio.TimeoutError: pass

    async def producer():
        for number in range(4):
            yield number
    async def consumer():
        async for _ in producer():
            burn(0.01)
            await asyncio.sleep(0.03)

    def catching():
        try: yield
        except KeyError: burn(0.04)
        yield
    def delegating(): yield from catching()
    def thrower():
        generator = delegating()
        next(generator)
        generator.throw(KeyError)
        list(generator)

    async def main():
        for job in cancel, cancel, time_out, time_out, consumer:
            await job()

    asyncio.run(main())
    thrower()
"""


@pytest.fixture(scope="module", params=MODES_WITH_CPU_HEAVY)
def run(request, tmp_path_factory):
    return profile_program(request.param, tmp_path_factory.mktemp("run"), PROGRAM, env={"PYTHONPATH": str(CASES)})


def test_the_cleaning_up_after_a_cancellation_is_under_all_who_await_it(run):
    report = run.report()
    inner, middle, outer = map(report.function, ("inner", "middle", "outer"))
    assert [row["ncalls"] for row in (inner, middle, outer)] == [4, 4, 4]
    assert inner["cumtime"] >= (0.07 if report["mode"] == "cpu" else 0.2)
    for row in (middle, outer):
        assert inner["cumtime"] * 0.99 <= row["cumtime"] < inner["cumtime"] * 1.3
        assert row["tottime"] < inner["cumtime"] / 4
        assert report["mode"] != "both" or row["cpu_cumtime"] >= 0.07


def test_an_async_generator_is_not_charged_its_consumers_time(run):
    report = run.report()
    assert report.calls("producer") == 1
    assert report.function("producer")["cumtime"] < report.function("consumer")["cumtime"] / 4


def test_a_throw_passes_through_the_generator_that_delegates(run):
    report = run.report("--callers=catching")
    assert [caller["name"] for caller in report.function("catching")["callers"]] == ["delegating"]
    assert run.report().function("delegating")["cumtime"] >= 0.035


def test_no_time_is_negative_and_own_time_is_within_cumulative(run):
    assert [row for row in run.report()["functions"] if not 0 <= row["tottime"] <= row["cumtime"]] == []
