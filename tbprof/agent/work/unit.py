"""A unit of work: whatever a person waits for. It begins, runs wherever it is entered, and ends as one row.

This runs on the program's threads, for every request, so it is short and calls builtins through `quiet`.
"""

from __future__ import annotations

from _weakref import ref
from collections.abc import Awaitable, Callable, Generator
from contextvars import Context, ContextVar, Token
from functools import partial
from types import CoroutineType, coroutine
from typing import Any, NamedTuple, TypeVar

from tbprof.agent import accounts, journal, labels, quiet, threads
from tbprof.agent.work import routes
from tbprof.agent.work.queues import Queue, compiled
from tbprof.agent.work.routes import Route
from tbprof.recording.writer import INTERRUPTED, LONG_LIVED, RAISED, UNFINISHED

T = TypeVar("T")
Entry = tuple[Token[Any], Token[Any]]

variable: ContextVar[Unit | None] = ContextVar("tbprof.unit", default=None)
_latest, _set, _reset = partial(variable.get), partial(variable.set), partial(variable.reset)
_in_flight: dict[Unit, bool] = {}
_claim, _take, _read = partial(_in_flight.pop), partial(list.pop), partial(Context.get)
_claim_turn = partial(compiled.claim_turn)


class Arrival(NamedTuple):
    """When a unit's request reached the machine, and how long it has waited in each queue."""

    moment: int
    waits: dict[Queue, int]


class Unit:
    """Making one begins it, apart from any that is running. `begin` joins the running one instead."""

    __slots__ = (
        "_earlier", "_holders", "_states", "_thread",
        "account", "admitted", "begun", "block", "busy_until", "entry", "flags", "job_thread", "let_go", "method",
        "path", "queued", "rank", "role", "route", "size", "start", "status", "suspended", "waits",
    )  # fmt: skip

    def __init__(self, route: Route, rank: int, method: str = "", block: Any = None) -> None:
        self.route = route
        self.rank = rank
        self.method = method
        self.path: tuple[str, bool] | None = None  # and whether it is Latin-1, while it may yet give the name
        self.status = self.size = self.flags = 0
        self._holders = 1
        self._earlier: tuple[Route, ...] = ()
        self._states: dict[Callable[[Unit, Any], None], Any] | None = None
        self._thread, self.role = threads.identity()
        self.start = self.begun = self.busy_until = quiet.now()  # the start moves back, to its arrival
        self.entry: Queue | None = None  # the queue whose worker or slot it holds for as long as it runs
        self.admitted = self.begun  # when it got that slot
        self.waits: dict[Queue, int] = {}
        self.queued = 0  # of those waits, what came after it had begun
        self.let_go = self.begun, 0  # the time, and `queued`, at the latest `finish` that left it open
        self.job_thread = 0  # the thread of a pool that is working for it just now
        self.suspended: ref[Any] | None = None  # its coroutine or its greenlet, whose stack no thread shows
        self.block = block or latest_block()  # the tbprof.profile() that it is, or began in: see blocks.py
        if route is routes.UNRECORDED:
            self.account: object = labels.PROFILER
        else:
            self.account = accounts.begin(self.tag())
            _in_flight[self] = True

    def tag(self) -> int:
        return self.route.tag if self.block is None else self.block.tag_for(self.route)

    @property
    def in_flight(self) -> bool:
        return self._holders > 0

    @property
    def holds(self) -> int:
        """How many more calls of `finish` will end it."""
        return self._holders

    @property
    def has_account(self) -> bool:
        """Whether the label comes off by itself when the unit ends. A mere tag does not."""
        return self.account.__class__ is not int

    def enter(self) -> Entry:
        """Label what this thread or task does from now until `leave`."""
        return _set(self), labels.enter(self.account)

    def run(self, function: Callable[..., T], /, *args: Any, **keywords: Any) -> T:
        """Call `function` as part of this unit, on any thread."""
        outer, token = _set(self), labels.enter(self.account)
        try:
            return (self.route.visibly(function) if labels.name_frames else function)(*args, **keywords)
        finally:
            labels.leave(token)
            _reset(outer)

    def awaited(self, awaitable: Awaitable[T]) -> Awaitable[T]:
        """`awaitable`, to be awaited as part of this unit."""
        return stepped(awaitable, [self])

    def rename(self, kind: str, name: str, rank: int) -> None:
        """Take this name if it tells more. Call it as soon as the name is known, and not under PROFILER.

        A sampler sees the new name only below a later `run`, `awaited` or `route.visibly`.
        """
        if rank <= self.rank or not self._holders:
            return
        self.rank = rank
        self.move_to(routes.named(kind, name, rank))

    def move_to(self, route: Route) -> None:
        if route is not self.route:
            self._earlier += (self.route,)
            self.route = route
            before, self.account = self.account, accounts.rename(self.account, self.tag())
            if self.account is not before and _latest() is self:
                labels.enter(self.account)  # whoever entered the unit takes this off too

    def arrived(self, moment: int, queue: Queue | None) -> None:
        """Move the start back to `moment`. The time between was spent in `queue`, or in none.

        For several stages, call this for the latest first. Call it untraced, or under PROFILER.
        """
        self.entry = self.entry or queue
        if moment < self.start:
            if queue is not None:
                self.waits[queue] = self.waits.get(queue, 0) + self.start - moment
            self.start = moment

    def hand_arrival_on(self) -> Arrival:
        """For a unit that only passes an event on. It gives up its waits, so that they are counted once."""
        arrival = Arrival(self.start, self.waits)
        self.start, self.waits = self.begun, {}
        return arrival

    def inherit(self, arrival: Arrival) -> None:
        """Begin where another unit did. First say, through `arrived`, what was waited for since that one began."""
        self.start = min(self.start, arrival.moment)
        for queue, time in arrival.waits.items():
            self.waits[queue] = self.waits.get(queue, 0) + time

    def waited(self, queue: Queue, start: int, end: int, time: int) -> None:
        """Since it began, it has spent `time` in `queue`, between those two moments. Call it untraced."""
        if time > 0 and self._holders:
            self.waits[queue] = self.waits.get(queue, 0) + time
            self.queued += time
            now = quiet.now()
            accounts.note_queue(self.account, now - start, now - end)

    def state(self, at_end: Callable[[Unit, T], None], make: Callable[[], T]) -> T:
        """What another module keeps on this unit. `at_end` is its key, and is given it at the end, under PROFILER."""
        if self._states is None:
            self._states = {}
        if at_end not in self._states:
            self._states[at_end] = make()
        return self._states[at_end]  # type: ignore[no-any-return]

    def hold(self) -> bool:
        """Keep the unit open until one more `finish`. False if it has ended already."""
        # No call comes between the test and the sum, so no other thread does.
        if self._holders:
            self._holders += 1
            return True
        return False

    @labels.untraced_method
    def finish(self, flags: int = 0, end: int = 0) -> None:
        """Call once for the beginning and once for each `hold`. The last call ends the unit, at `end` or now."""
        self.flags |= flags
        if self._holders > 1:
            self._holders -= 1
            self.let_go = quiet.now(), self.queued
            return
        self._holders = 0
        duration = (end or quiet.now()) - self.start
        if not _claim(self, False):
            return
        split = accounts.end(self.account, self.start, duration, self.begun - self.start)
        name = self.route.route
        row = (self._thread, self.role, name, self.start, duration, self.status, self.size, self.flags)
        figures = (row, split, self.admitted - self.start, self.entry, self.waits)
        journal.add_request(figures) if self.block is None else self.block.report(self, figures)
        for route in (*self._earlier, self.route):
            if name not in route.served_routes:
                route.note_served(name)
        if self._states is not None:
            self._hand_states_back()

    def finish_now(self, flags: int) -> None:
        """End it, whoever holds it."""
        self._holders = 1
        self.finish(flags)

    def _hand_states_back(self) -> None:
        states, self._states = self._states or {}, None
        token = labels.enter(labels.PROFILER)
        try:
            for at_end, state in list(states.items()):
                at_end(self, state)
        finally:
            labels.leave(token)


class Pause(Unit):
    """The time between units, which is nobody's. A sampler takes it for that of the next, whose route is `route`."""

    __slots__ = ()

    def __init__(self, route: Route) -> None:
        self.route, self.account, self.flags, self._holders = route, labels.BASE, 0, 0
        self.busy_until, self.block = 0, None


IDLE = Pause(routes.UNRECORDED)


@coroutine
def stepped(awaitable: Awaitable[T], running: list[Unit]) -> Generator[Any, Any, T]:
    """Await `awaitable`, with each of its steps a part of the unit that is then `running[0]`.

    The label is off between steps, so the coroutines around this one start and resume under the same label. Tasks copy
    the context, and the label with it.
    """
    steps: Any = awaitable if awaitable.__class__ is CoroutineType else _awaiting(awaitable)
    step = send = partial(steps.send)
    reference = ref(steps)
    value = block = None
    while True:
        unit = block if block is not None and block._holders else running[0]
        unit.suspended = reference
        _claim_turn(unit)
        outer, token = _set(unit), labels.enter(unit.account)
        try:
            # In a list, to be given away: a variable would keep the future and its result through the next step.
            waiting_for = [(unit.route.visibly(step) if labels.name_frames else step)(value)]
        except StopIteration as stop:
            return stop.value  # type: ignore[no-any-return]
        finally:
            # A block that this step has opened, and not closed, goes on in the next.
            block = latest if (latest := _latest()) is not None and latest.block is latest else None
            labels.leave(token)
            _reset(outer)
            value = None
        try:
            step, value = send, (yield _take(waiting_for))
        except BaseException as error:
            step, value = partial(steps.throw), error


async def _awaiting(awaitable: Awaitable[T]) -> T:
    return await awaitable


def leave(entry: Entry) -> None:
    labels.leave(entry[1])
    _reset(entry[0])


def current() -> Unit | None:
    """The unit that the running code works for. A task or a connection can outlive the one that it inherited."""
    unit = _latest()
    return unit if unit is not None and unit._holders else None


def latest_block() -> Any:
    unit = _latest()
    return None if unit is None else unit.block


def all_in_flight() -> list[Unit]:
    return list(_in_flight)


def any_in_flight() -> bool:
    return bool(_in_flight)


def of_context(context: Context) -> Unit | None:
    unit: Unit | None = _read(context, variable)
    return unit if unit is not None and unit._holders else None


@labels.untraced
def begin(kind: str, name: str, rank: int) -> Unit:
    """Begin a unit. Inside another, join that one, so that the work is counted once, under the more telling name."""
    outer = _latest()
    if outer is not None and not outer.flags & LONG_LIVED and outer.hold():
        outer.rename(kind, name, rank)
        return outer
    return Unit(routes.named(kind, name, rank), rank)


def outcome(error: BaseException) -> int:
    """The flag for a unit that `error` ended. Cancellation and exit are no Exception, and no failure of the unit."""
    return RAISED if quiet.is_instance(error, Exception) else INTERRUPTED


def call(kind: str, name: str, rank: int, function: Callable[..., T], /, *args: Any, **keywords: Any) -> T:
    """One call as a unit, from beginning to end."""
    unit, flags = begin(kind, name, rank), 0
    try:
        return unit.run(function, *args, **keywords)
    except BaseException as error:
        flags = outcome(error)
        raise
    finally:
        unit.finish(flags)


async def call_async(kind: str, name: str, rank: int, awaitable: Awaitable[T]) -> T:
    unit, flags = begin(kind, name, rank), 0
    try:
        return await unit.awaited(awaitable)
    except BaseException as error:
        flags = outcome(error)
        raise
    finally:
        unit.finish(flags)


def note_suspended_greenlet(greenlet: Any) -> None:
    if (context := greenlet.gr_context) is not None and (unit := of_context(context)) is not None:
        unit.suspended = ref(greenlet)


def in_flight() -> list[Unit]:
    """The oldest first."""
    return list(_in_flight)


def cut_short() -> None:
    """Record the units that the end of the process interrupts."""
    for unit in list(_in_flight):
        unit.finish_now(UNFINISHED)


def forget() -> None:
    """A forked child must not finish its parent's units a second time, nor take its own for part of them."""
    for unit in _in_flight:
        unit._holders = 0
    _in_flight.clear()
