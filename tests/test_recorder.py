"""The recorder, fed by the scripted source with no tracer at all, so that every time is exact."""

import contextvars
import gc
import sys
from collections import Counter, defaultdict

import pytest

from tbprof.agent import _tracer as recorder

pytestmark = pytest.mark.every_python

MS = 1_000_000
WORK, WAIT, WAIT_FOR_OTHERS, GIL, NO_CORE, PROFILER = range(6)  # as in c/recorder/record.h
STARTUP_TAG, PROFILER_TAG, ROUTE, OTHER_ROUTE = 1, 2, 7, 8
TIMES = ("wall", "waited", "awaiting", "overlap", "gil", "gc", "core", "queue")


def codes(stack):
    return [compile("", "app.py", "exec").replace(**names_for(name)) for name in stack.split("/")]


def names_for(name):
    return {"co_name": name, **({"co_qualname": name} if sys.version_info >= (3, 11) else {})}


def start():
    recorder.start_script(contextvars.ContextVar("label"), PROFILER_TAG, STARTUP_TAG, "/tbprof/", 1000)
    recorder.set_default_tag(0)


def does(thread, label, stack, cause, *, in_step=False):
    recorder.script_thread(thread, "worker", label, codes(stack), cause, in_step)


def after(milliseconds):
    recorder.advance_script(milliseconds * MS, 0)


def end(account, milliseconds):
    split = recorder.end_account(account, 0, milliseconds * MS, 0)
    return {name: time / MS for name, time in zip(("work", "wait", "cost", "gil", "gc"), split, strict=False) if time}


class Saved:
    """The first checkpoint of a recording, by stack and in milliseconds."""

    def __init__(self):
        self.lists = recorder.checkpoint([])
        self.stacks = []
        for parent, function, *_ in self.lists["nodes"]:
            name = self.lists["functions"][function][0]
            self.stacks.append(name if parent < 0 else f"{self.stacks[parent]}/{name}")
        self.times = self.by_stack((node, *times) for node, _, _, *times in self.lists["costs"])

    def by_stack(self, rows):
        sums = defaultdict(Counter)
        for node, *times in rows:
            figures = {name: time / MS for name, time in zip(TIMES, times, strict=False) if time}
            sums[self.stacks[node], self.lists["nodes"][node][2]].update(figures)
        return sums


@pytest.fixture(autouse=True)
def recording():
    start()
    yield
    recorder.forget()


def spend_on_each_cause(label):
    for stack, cause, length in [
        ("view", WORK, 1),
        ("view/read", WAIT, 2),
        ("view", GIL, 4),
        ("view", NO_CORE, 8),
        ("view", PROFILER, 16),
    ]:
        does(0, label, stack, cause)
        after(length)


EACH_CAUSE = {
    ("view", ROUTE): {"wall": 13, "waited": 12, "gil": 4, "core": 8},
    ("view/read", ROUTE): {"wall": 2, "waited": 2},
}


def test_time_goes_to_its_stack_and_its_cause():
    spend_on_each_cause(ROUTE)
    assert Saved().times == EACH_CAUSE


def test_the_part_of_a_wait_that_was_a_queue_is_told_apart():
    account = recorder.begin_account(ROUTE)
    does(0, account, "view/connect", WAIT)
    after(10)
    recorder.note_queue(account, 10 * MS, 5 * MS)
    recorder.note_queue(account, 7 * MS, 3 * MS)  # overlaps the first
    does(0, account, "view", WORK)
    after(1)
    work, wait, cost, *_ = recorder.end_account(account, 0, 31 * MS, 20 * MS)
    assert (work, wait, cost) == (MS, 30 * MS, 0)
    assert Saved().times["view/connect", ROUTE] == {"wall": 10, "waited": 10, "queue": 7}


def test_a_unit_has_its_split_and_its_own_breakdown():
    account = recorder.begin_account(ROUTE)
    spend_on_each_cause(account)
    assert end(account, 31) == {"work": 1, "wait": 14, "cost": 16, "gil": 4}
    saved = Saved()
    (kept,) = saved.lists["kept_units"]
    assert (kept["tag"], kept["why"]) == (ROUTE, "first")
    assert saved.times == saved.by_stack(kept["rows"]) == EACH_CAUSE


def test_a_moment_counts_once_when_a_thread_waits_for_another():
    account = recorder.begin_account(ROUTE)
    does(0, account, "view/join", WAIT_FOR_OTHERS)
    does(1, account, "job", WORK)
    after(3)
    does(1, account, "job/read", WAIT)
    after(5)
    does(1, None, "idle", WAIT)
    after(2)
    assert end(account, 10) == {"work": 3, "wait": 7}
    times = Saved().times
    assert times["view/join", ROUTE] == {"wall": 10, "waited": 10, "overlap": 8}
    assert times["job/read", ROUTE] == {"wall": 5, "waited": 5}


def test_of_awaits_at_the_same_time_the_one_that_ends_last_has_the_wait():
    account, first, second = recorder.begin_account(ROUTE), object(), object()
    recorder.script_await(first, "worker", account, codes("view/first"))
    recorder.script_await(second, "worker", account, codes("view/second"))
    after(4)
    recorder.script_resume(first)
    after(6)
    recorder.script_resume(second)
    assert end(account, 10) == {"wait": 10}
    assert Saved().times == {
        ("view/first", ROUTE): {"awaiting": 4, "overlap": 4},
        ("view/second", ROUTE): {"awaiting": 10},
    }


def test_a_label_follows_a_renaming_and_ends_with_its_unit():
    account = recorder.begin_account(ROUTE)
    does(1, account, "job", WORK)
    does(0, None, "loop", PROFILER)
    after(1)
    recorder.rename_account(account, OTHER_ROUTE)
    after(2)
    assert end(account, 3) == {"work": 3}
    after(4)
    assert Saved().times == {("job", ROUTE): {"wall": 1}, ("job", OTHER_ROUTE): {"wall": 2}, ("job", 0): {"wall": 4}}


def test_a_long_step_of_a_loop_is_a_stall_where_most_of_it_went():
    for stack, length in (("view", 5), ("view/sleep", 30), ("view", 5)):
        does(0, ROUTE, stack, WAIT, in_step=True)
        after(length)
    does(0, None, "select", WAIT)
    saved = Saved()
    assert [(saved.stacks[node], length) for node, _, _, length in saved.lists["stalls"]] == [("view/sleep", 40 * MS)]


def test_a_collection_is_timed_once_for_the_stack_the_unit_and_the_timeline():
    class Slow:
        def __del__(self):
            after(6)
            sum(range(100_000))  # the timeline is on the real clock, and leaves out brief collections

    account = recorder.begin_account(ROUTE)
    does(0, account, "view", WORK)
    after(1)
    gc.callbacks.append(recorder.note_collection)
    try:
        cycle = Slow()
        cycle.itself = cycle
        del cycle
        gc.collect()
    finally:
        gc.callbacks.remove(recorder.note_collection)
    assert end(account, 7) == {"work": 7, "gc": 6}
    assert Saved().times == {("view", ROUTE): {"wall": 7, "gc": 6}}
    generation, *_, freed = recorder.take_collections()[-1]
    assert generation == 2 and freed >= 1


def test_a_long_unit_is_settled_as_it_goes_and_loses_nothing():
    account, stack = recorder.begin_account(ROUTE), codes("view")
    for turn in range(10_000):
        recorder.script_thread(0, "worker", account, stack, WAIT if turn % 2 else WORK, False)
        after(1)
    assert end(account, 10_000) == {"work": 5000, "wait": 5000}


def test_a_new_recording_has_nothing_of_the_last():
    account = recorder.begin_account(ROUTE)
    spend_on_each_cause(account)
    recorder.script_await(account, "worker", account, codes("view/fetch"))
    recorder.stop()
    start()
    does(0, account, "later", WORK)
    after(1)
    assert end(account, 32) == {}
    assert Saved().times == {("later", 0): {"wall": 1}}
