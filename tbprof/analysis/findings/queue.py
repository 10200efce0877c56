"""Words the queues: what was full, how long people waited for it, and who held it doing what."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tbprof import model
from tbprof.analysis import blame, waits, words
from tbprof.analysis.budget.entry import Entry, Holder, Waits
from tbprof.analysis.budget.evidence import Evidence
from tbprof.analysis.findings import wording
from tbprof.analysis.findings.finding import Finding
from tbprof.analysis.thresholds import FELT, LARGE, NEARLY_ALL, NOTICEABLE
from tbprof.model import Queue


class _Route(NamedTuple):
    waits: Waits
    time: int  # without what a blocked loop accounts for
    side_by_side: int  # as its scope has it

    @property
    def gain(self) -> int:
        """One person sits through the waits of all the files that their browser fetches together."""
        return self.time * self.side_by_side // self.waits.row.waited if self.side_by_side else self.time

    @property
    def share(self) -> float:
        return self.time / max(self.waits.row.waited, 1)

    def matters(self, certainty: float) -> bool:
        row = self.waits.row
        return self.time * certainty >= max(LARGE * row.waited, FELT * row.requests, NOTICEABLE)


def _headline(queue: Queue, main: _Route) -> str:
    row, where = main.waits.row, f"in the queue for {queue.name}"
    if row.requests == 1:
        return f"{words.time(row.waited)}, of which {words.time(main.time)} {where}"
    if main.waits.usual >= LARGE * row.usual:
        return f"p50 {words.time(row.usual)}, of which {words.time(main.waits.usual)} {where}"
    return f"{words.time(main.time)} ({words.share(main.time, row.waited)}) {where}"


def _detail(evidence: Evidence, queue: Queue, holder: Holder, route: str) -> str:
    parts = [words.count(holder.size, queue.noun)] if queue.noun and holder.size else []
    if holder.busy:
        parts.append(f"busy {holder.busy:.0%} of the time")
    if holder.share < NEARLY_ALL or route != holder.who or not holder.doing:
        held = "kept from the GIL" if holder.needs_gil else "held"
        parts.append(f"{holder.share:.0%} " * (holder.share < NEARLY_ALL) + f"{held} by {holder.who}")
    return ", ".join([*parts, f"mostly {wording.doing(evidence.whole, holder.doing)}"] if holder.doing else parts)


def _way(evidence: Evidence, holder: Holder) -> str:
    """The holder's own finding would have told this, but the queue's takes its place."""
    cause = holder.doing
    is_told = cause and cause.function == holder.function and evidence.is_users(cause.function)
    return wording.via(evidence.whole, cause, cause.time) if cause and is_told else ""


def _advice(queue: Queue, holder: Holder) -> str:
    """More threads help only a holder that waits. One that computes needs the GIL."""
    held_for = blame.main_wait(holder.doing.pieces) if holder.doing else None
    is_for_http = any(client in queue.name for client in ("urllib3", "httpx"))
    if queue.noun == "connection" and held_for in (waits.HTTP, waits.GRPC, waits.SLEEP) and not is_for_http:
        return "Give the connection back before that wait"
    if queue.setting and held_for is not None and holder.enough > holder.size:
        return f"Allow {words.count(holder.enough, queue.noun)}, by {queue.setting}"
    return f"The number of {queue.noun}s is set by {queue.setting}." if queue.setting else ""


def _finding(evidence: Evidence, queue: Queue, holder: Holder, routes: list[_Route]) -> Finding:
    """One for all these routes. It goes on the costliest of those that have least else to explain their latency."""
    slowed = [route for route in routes if route.matters(holder.certainty)]
    least = NEARLY_ALL * max(route.share for route in slowed)
    main = max((route for route in slowed if route.share >= least), key=lambda route: route.time)
    others = sorted(((route.waits.row.name, route.time) for route in routes if route is not main), key=lambda o: -o[1])
    row, worst, time = main.waits.row, main.waits.worst, sum(route.time for route in routes)
    felt = sum(time >= FELT for time in main.waits.times)
    told = f"{felt:,} of {words.count(row.requests, row.noun)} waited, up to {words.time(main.waits.longest)}"
    if named := [other for other in others if other[1] >= FELT]:
        told += f"; so did {wording.some_routes(named)}"
    finding = Finding(
        "queue",
        row.name,
        time,
        _headline(queue, main),
        _detail(evidence, queue, holder, "" if named else row.name),
        tuple(filter(None, (_way(evidence, holder), told))),
        function=holder.function,
        line=holder.line,
        stack=holder.stack,
        unit=worst,
        moment=(worst.start, worst.duration),
        holder=holder.who,
        gain=sum(route.gain for route in routes),
        advice=_advice(queue, holder),
        other_routes=tuple(others),
    )
    return wording.with_holders_step(evidence, finding, holder).with_figures(
        queue=queue.name,
        size=holder.size or None,
        busy=holder.busy or None,
        holder_share=holder.share,
        units_held_up=felt,
        longest_seconds=main.waits.longest,
    )


def with_queues(evidence: Evidence, entries: Sequence[Entry], faults: Sequence[Finding]) -> Iterator[Finding]:
    """`faults` are the interpreter's. A queue that one of them made is added to it: one cause is one finding."""
    groups: dict[tuple[Queue, int], tuple[Holder, list[_Route]]] = {}
    for entry in entries:
        if entry.queue and entry.waits and entry.holder:
            group = groups.setdefault((entry.queue, id(entry.holder)), (entry.holder, []))
            group[1].append(_Route(entry.waits, entry.time, entry.scope.side_by_side))
    made: dict[int, list[tuple[Queue, Finding]]] = defaultdict(list)
    for (queue, _), (holder, routes) in groups.items():
        if not any(route.matters(holder.certainty) for route in routes):
            continue
        finding = _finding(evidence, queue, holder, routes)
        makers = [n for n, fault in enumerate(faults) if holder.needs_gil and fault.holder in (holder.who, "")]
        if makers and queue.kind in (model.EVENT_LOOP, model.ACCEPTING_THREAD):
            made[makers[0]].append((queue, finding))
        else:
            yield finding
    for number, fault in enumerate(faults):
        gain = sum(its.gain for _, its in made[number])
        remarks = (f"{words.time(its.time)} went by in the queue for {queue.name}." for queue, its in made[number])
        yield fault._replace(gain=fault.gain + gain).with_remarks(*remarks)
