"""Queueing that only tracing caused is the profiler's cost. One worker is simulated, so every figure is known."""

import pytest
from profiles import MS, traced

from tbprof.analysis.tracing_load import without_tracing_load
from tbprof.model import RUNNING_UNITS, Queue, Split, Unit

WORKER = Queue(RUNNING_UNITS, "a worker", "worker")
REQUESTS = 200


def served(work, cost, *, every=None, clients=None):
    """Requests come at a fixed pace, or from clients that ask again when they are answered. Times are in ms."""
    profile, ends = traced([]), []
    profile.corrected = True
    for number in range(REQUESTS):
        start = number * every if every else ends[number - clients] if number >= clients else 0
        delay = max(ends[-1] - start, 0) if ends else 0
        ends.append(start + delay + work + cost)
        split, waits = Split(work * MS, delay * MS, cost * MS, 0, 0), ((WORKER, delay * MS),)
        unit = Unit(7, 1, "main", "GET /", start * MS, (ends[-1] - start) * MS, 200, 10, split=split)
        profile.units.append(unit._replace(delay=delay * MS, entry=WORKER, waits=waits))
    return profile


def queued(profile):
    return sum(unit.queued for unit in profile.units)


def test_a_queue_that_tracing_made_is_no_wait_of_the_programs():
    before = served(10, 40, every=20)
    after = without_tracing_load(before)
    assert queued(after) == 0
    assert after.overload.is_severe
    assert after.overload.time == queued(before)
    assert [unit.duration for unit in after.units] == [unit.duration for unit in before.units]
    assert all(unit.split.work + unit.split.wait + unit.split.cost == unit.duration for unit in after.units)


@pytest.mark.parametrize("arrivals", [{"every": 20}, {"clients": 8}])
def test_a_queue_that_the_program_has_anyway_keeps_its_untraced_length(arrivals):
    after = without_tracing_load(served(40, 10, **arrivals))
    assert queued(after) == pytest.approx(queued(served(40, 0, **arrivals)), rel=0.06)
    assert not after.overload.is_severe


def test_without_a_cost_nothing_is_moved():
    before = served(40, 0, every=20)
    assert list(without_tracing_load(before).units) == list(before.units)
