"""Carries the arrival of a user's event from the unit that received it to the callback that answers it.

A framework may pass an event through several steps of its own, and each step may schedule others that nobody waits
for. So the steps set the arrival aside, and the first of the program's functions to run claims it. The wait is then
in one row. Call all of this untraced, or under PROFILER.
"""

from __future__ import annotations

from tbprof.agent import quiet
from tbprof.agent.work import unit
from tbprof.agent.work.unit import Arrival, Unit


class Step:
    """One unit's part in an event. It outlives the unit, for the steps that follow."""

    __slots__ = ("arrival", "ended", "previous")

    def __init__(self) -> None:
        self.arrival: Arrival | None = None  # set aside, and not claimed yet
        self.previous: Step | None = None
        self.ended = 0


def _note_end(owner: Unit, step: Step) -> None:
    step.ended = quiet.now()


def step_of(owner: Unit) -> Step:
    return owner.state(_note_end, Step)


def set_aside(owner: Unit) -> None:
    """Take its waits off a unit that may turn out to run nothing of the program's."""
    step = step_of(owner)
    if step.arrival is not None:
        owner.inherit(step.arrival)
    step.arrival = owner.hand_arrival_on()


def claim(answer: Unit, previous: Step | None = None) -> None:
    """Begin `answer` at its event's arrival. First say, through `arrived`, what it has waited for since."""
    own = step_of(answer)
    for step in (own, previous or own.previous):
        if step is not None and step.arrival is not None:
            arrival, step.arrival = step.arrival, None
            answer.inherit(arrival)


def pass_on() -> Step | None:
    """Call where the running unit leaves its event to a later one."""
    passer = unit.current()
    if passer is None:
        return None
    claim(passer)
    set_aside(passer)
    return step_of(passer)
