"""Nothing that the program dropped stays alive for the profiler's sake."""

import subprocess

import pytest
from support import CASES, MODES_WITH_CPU_HEAVY, PYTHON, profile_program, record

pytestmark = [pytest.mark.every_python, pytest.mark.parametrize("mode", MODES_WITH_CPU_HEAVY)]

DROPPING = """
    import asyncio, dataclasses, gc, threading, weakref

    def generated_code():
        names = {}
        exec(compile("def made(): return len([])\\nmade()", "made.py", "exec"), names)
        return weakref.ref(names["made"].__code__)

    def a_class():
        Made = dataclasses.make_dataclass("Made", ["size"], bases=(dict,))
        Made.fromkeys([]) if Made(1).get(1) else Made.__subclasses__()
        return weakref.ref(Made)

    def the_owner_of_a_builtin():
        items = set()
        items.add(1)
        return weakref.ref(items)

    def a_local_of_a_failed_call():
        def fail(items): raise KeyError
        items = set()
        try: fail(items)
        except KeyError: return weakref.ref(items)

    def a_suspended_generator():
        generator = (number for number in range(3))
        next(generator)
        return weakref.ref(generator)

    def a_suspended_coroutine():
        coroutine = asyncio.sleep(0)
        coroutine.send(None)
        return weakref.ref(coroutine)

    def a_task():
        async def main():
            task = asyncio.ensure_future(asyncio.sleep(0))
            await task
            return weakref.ref(task)
        return asyncio.run(main())

    def a_thread():
        thread = threading.Thread(target=len, args=["a"])
        thread.start()
        thread.join()
        return weakref.ref(thread)

    for make in [value for name, value in globals().items() if name.startswith(("a_", "the_", "generated_"))]:
        dropped = make()
        gc.collect()
        print(make.__name__, "kept" if dropped() else "freed")
"""


def test_a_dropped_async_generator_is_finalised(mode, tmp_path):
    run = record(mode, "--", PYTHON, CASES / "dropped_generator.py", cwd=tmp_path)
    assert run.stdout.splitlines()[0] == "served 10, alive 0"
    assert (run.report().calls("rows"), run.report().function("rows")["unfinished"]) == (10, 0)


def test_everything_is_freed_as_it_is_unprofiled(mode, tmp_path):
    run = profile_program(mode, tmp_path, DROPPING)
    plain = subprocess.run([PYTHON, "app.py"], cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert plain.count("freed") == 8
    assert run.stdout.splitlines()[:8] == plain.splitlines()
    assert run.report().calls("made") == 1
