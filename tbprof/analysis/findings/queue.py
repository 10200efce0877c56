"""`queue`: what was full, how long people waited for it, and who held it doing what."""

from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from statistics import median_low

from tbprof import model
from tbprof.analysis import waits, words
from tbprof.analysis.findings import interference, queue_holders
from tbprof.analysis.findings.evidence import MILLISECONDS, NOTICEABLE, Evidence
from tbprof.analysis.findings.finding import Finding
from tbprof.analysis.findings.queue_holders import Holder
from tbprof.analysis.routes import RouteRow
from tbprof.model import Queue, Unit

_SHARE = 0.25
_FELT = 20 * MILLISECONDS  # light requests that come together always wait a little for each other
_MOSTLY = 0.85
_OTHER_ROUTES_NAMED = 2


class _Waits:
    """Of one route's units, in one queue."""

    def __init__(self, row: RouteRow, queue: Queue, first: Unit) -> None:
        self.row, self.queue, self.worst = row, queue, first
        self.times = array("q")
        self.threads: set[tuple[int, str]] = set()

    def add(self, unit: Unit, time: int) -> None:
        self.times.append(time)
        self.threads.add((unit.process, unit.thread))
        if time > self.longest:
            self.worst = unit

    @property
    def longest(self) -> int:
        return self.worst.wait_in(self.queue)

    @cached_property
    def time(self) -> int:
        return sum(self.times)

    @property
    def share(self) -> float:
        return self.time / max(self.row.waited, 1)

    @property
    def usual(self) -> int:
        return min(median_low([*self.times, *[0] * (self.row.requests - len(self.times))]), self.row.usual)

    def matters(self, certainty: float = 1) -> bool:
        return self.time * certainty >= max(_SHARE * self.row.waited, _FELT * self.row.requests, NOTICEABLE)


def _waits_by_queue(evidence: Evidence) -> dict[Queue, list[_Waits]]:
    found: dict[Queue, dict[str, _Waits]] = defaultdict(dict)
    for unit in evidence.profile.units:
        for queue, time in () if unit.stream else unit.waits:
            if unit.route not in found[queue]:
                found[queue][unit.route] = _Waits(evidence.rows[unit.route], queue, unit)
            found[queue][unit.route].add(unit, time)
    return {queue: list(routes.values()) for queue, routes in found.items()}


def _with_holders(whole: Evidence, queue: Queue, routes: list[_Waits]) -> Iterator[tuple[list[_Waits], Holder | None]]:
    if queue.kind == model.RUNNING_UNITS:
        yield routes, queue_holders.of_workers(whole, queue)
    elif queue.kind in (model.EVENT_LOOP, model.ACCEPTING_THREAD):
        yield routes, queue_holders.of_interpreter(whole, queue, set().union(*(route.threads for route in routes)))
    else:
        holds = defaultdict(list)
        for hold in whole.profile.holds:
            if hold.queue == queue:
                holds[hold.waiter.route].append(hold)
        # Locks have no names, so one is told from another by the function that holds it.
        groups: dict[object, list[_Waits]] = defaultdict(list)
        for route in routes:
            groups[queue.kind == model.LOCK and queue_holders.held_in(whole, holds[route.row.name])].append(route)
        for group in groups.values():
            yield group, queue_holders.of_slots(whole, queue, [h for route in group for h in holds[route.row.name]])


def _headline(main: _Waits) -> str:
    row, queue = main.row, f"in the queue for {main.queue.name}"
    if row.requests == 1:
        return f"{words.time(row.waited)}, of which {words.time(main.time)} {queue}"
    if main.usual >= _SHARE * row.usual:
        return f"p50 {words.time(row.usual)}, of which {words.time(main.usual)} {queue}"
    return f"{words.time(main.time)} ({words.share(main.time, row.waited)}) {queue}"


def _detail(queue: Queue, holder: Holder, routes: Sequence[_Waits]) -> str:
    parts = [words.count(holder.size, queue.noun)] if queue.noun and holder.size else []
    if holder.busy:
        parts.append(f"busy {holder.busy:.0%} of the time")
    if holder.share < _MOSTLY or [route.row.name for route in routes] != [holder.who] or not holder.doing:
        held = "kept from the GIL" if holder.needs_gil else "held"
        parts.append(f"{holder.share:.0%} " * (holder.share < _MOSTLY) + f"{held} by {holder.who}")
    return ", ".join([*parts, *[f"mostly {holder.doing}"] * bool(holder.doing)])


def _remarks(queue: Queue, main: _Waits, routes: Sequence[_Waits]) -> Iterator[str]:
    felt = sum(time >= _FELT for time in main.times)
    told = f"{felt:,} of {words.count(main.row.requests, main.row.noun)} waited, up to {words.time(main.longest)}"
    others = sorted((route for route in routes if route is not main and route.longest >= _FELT), key=lambda r: -r.time)
    named = [f"{route.row.name} ({words.time(route.time)})" for route in others[:_OTHER_ROUTES_NAMED]]
    if more := len(others) - len(named):
        named.append(words.count(more, "more route"))
    yield told + f"; so did {', '.join(named)}" * bool(named)
    if queue.setting:
        yield f"The number of {queue.noun}s is set by {queue.setting}."


def _waits_seen_as_locks(evidence: Evidence, routes: Sequence[_Waits]) -> frozenset[int]:
    """A sampler's stacks do not say which of their waits were in a queue."""
    paths, names = evidence.paths, {route.row.name for route in routes if route.matters()}
    if "queue" in evidence.profile.path_measures or routes[0].queue.kind not in (model.POOL, model.LOCK):
        return frozenset()
    on_route = paths.under(lambda label: label.route in names)
    return frozenset(path for path in on_route if waits.always_waits_on(paths.nodes[path].function) == waits.LOCK)


def _finding(evidence: Evidence, queue: Queue, routes: list[_Waits], holder: Holder) -> Finding:
    """One for all these routes. It goes on the costliest of those that have least else to explain their latency."""
    slowed = [route for route in routes if route.matters(holder.certainty)]
    least = _MOSTLY * max(route.share for route in slowed)
    main = max((route for route in slowed if route.share >= least), key=lambda route: route.time)
    return Finding(
        "queue",
        main.row.name,
        sum(route.time for route in routes),
        _headline(main),
        _detail(queue, holder, routes),
        tuple(_remarks(queue, main, routes)),
        function=holder.function,
        line=holder.line,
        stack=holder.stack,
        unit=main.worst,
        moment=(main.worst.start, main.worst.duration),
        paths=_waits_seen_as_locks(evidence, routes),
        holder=holder.who,
    )


def _same_cause(queue: Queue, holder: Holder, faults: Sequence[Finding]) -> int | None:
    """The place of the fault that says better why the loop, or the accepting thread, was late."""
    for place, fault in enumerate(faults):
        blocks = fault.kind == "blocked-loop" and queue.kind == model.EVENT_LOOP and not holder.needs_gil
        if (blocks and fault.route in (holder.who, "")) or (fault.kind in ("gil", "gc") and holder.needs_gil):
            return place
    return None


def with_queues(evidence: Evidence, faults: Sequence[Finding]) -> list[Finding]:
    """The other faults, and the queues. One cause is one finding, so a queue that a fault made is added to that."""
    found = list(faults)
    if not evidence.knows_waits or sum(row.queued for row in evidence.routes) < NOTICEABLE:
        return found
    for queue, all_routes in _waits_by_queue(evidence).items():
        if not any(route.matters() for route in all_routes):
            continue
        for routes, holder in _with_holders(interference.whole_evidence(evidence), queue, all_routes):
            if holder is None or not any(route.matters(holder.certainty) for route in routes):
                continue
            finding = _finding(evidence, queue, routes, holder)
            if (place := _same_cause(queue, holder, faults)) is None:
                found.append(finding)
            else:
                fault, remark = found[place], f"{words.time(finding.time)} went by in the queue for {queue.name}."
                found[place] = fault._replace(time=fault.time + finding.time, remarks=(*fault.remarks, remark))
    return found
