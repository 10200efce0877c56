"""Words what the interpreter took: `gil`, for each holder, and `gc`."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from tbprof import model
from tbprof.analysis import words
from tbprof.analysis.budget import spans
from tbprof.analysis.budget.entry import COLLECTOR, GIL, Entry, Holder, Waits
from tbprof.analysis.budget.evidence import Evidence
from tbprof.analysis.findings import remedies, wording
from tbprof.analysis.findings.finding import Finding
from tbprof.analysis.thresholds import FELT, LARGE, LONG_STEP, MOST, NEARLY_ALL, NOTICEABLE, TURN
from tbprof.model import Event, Function

_COLLECT = Function.builtin("<built-in method gc.collect>")
_MORE_PROCESSES = "Work in one process takes turns at the GIL. More processes can use more cores."

Held = tuple[Waits, Holder]


def _across(kind: str, routes: Sequence[Held], main: Held, what: str) -> Finding:
    """On the route that waited most, for all of these."""
    (waits, holder), time = main, sum(waits.time for waits, _ in routes)
    others = sorted(((w.row.name, w.time) for w, _ in routes if w is not waits), key=lambda other: -other[1])
    extent = f"{words.share(time, waits.row.waited)} of its time"
    if others:
        extent = f"with {words.count(len(others), 'more route')}"
    return Finding(
        kind,
        waits.row.name,
        time,
        f"{words.time(time)} {what}, {extent}",
        "",
        function=holder.function,
        line=holder.line,
        stack=holder.stack,
        unit=waits.worst,
        moment=(waits.worst.start, waits.worst.duration),
        holder=holder.who,
        gain=time,
        other_routes=tuple(others),
    ).with_figures(longest_seconds=max(waits.longest for waits, _ in routes))


def _is_slowed(waits: Waits, holder: Holder) -> bool:
    row = waits.row
    if holder.hogs and holder.who != row.name:
        # A thread that hogs does so whoever asks, so less evidence will do than for two requests that met.
        least = NOTICEABLE if holder.activity == model.REQUESTS else LONG_STEP
        return waits.time * holder.share >= max(least, LARGE * row.waited, TURN * row.requests)
    return waits.time >= LARGE * row.waited and waits.time * holder.certainty >= NOTICEABLE * row.requests


def _has_a_bad_second(routes: Sequence[Held]) -> bool:
    """Whether a hog slowed all that came for a while, though no route by much: a page that opens during a load."""
    seconds: Counter[int] = Counter()
    for waits, holder in routes:
        # A loader works flat out, so it would have done the same on an idle machine.
        earned = holder.share * (1 if holder.activity == model.LOADING else holder.certainty)
        if holder.hogs and holder.who != waits.row.name:
            seconds.update({second: round(time * earned) for second, time in waits.by_second.items()})
    return max(seconds.values(), default=0) >= NOTICEABLE


def _gil(evidence: Evidence, routes: list[Held]) -> Iterator[Finding]:
    slowed = [route for route in routes if _is_slowed(*route)]
    if not (slowed or _has_a_bad_second(routes)):
        return
    routes = [route for route in routes if route[0].time >= TURN]
    waits, holder = main = max(slowed or routes, key=lambda route: route[0].time)
    who = f"its other {waits.row.noun}s" if holder.who == waits.row.name else holder.who
    who += {model.LOADING: " (the loader)", model.INIT: " (start-up)"}.get(holder.activity, "")
    detail = f"{holder.share:.0%} " * (holder.share < NEARLY_ALL) + f"held by {who}"
    if holder.doing:
        detail += f", which work{'s' * (holder.who != waits.row.name)} in {wording.name(holder.doing.function)}"
    felt, units = (
        sum(time >= MOST * TURN for w, _ in routes for time in w.times),
        sum(w.row.requests for w, _ in routes),
    )
    remarks = [f"{words.time(waits.time)} on this route"] * (len(routes) > 1)
    if units > 1:
        longest = words.time(max(other.longest for other, _ in routes))
        remarks.append(f"{felt:,} of {words.count(units, waits.row.noun)} waited, up to {longest}")
    finding = _across("gil", routes, main, "waiting for the GIL")._replace(detail=detail)
    finding = wording.with_holders_step(evidence, finding, holder)
    yield finding.with_remarks("; ".join(remarks)).with_figures(units_held_up=felt, holder_share=holder.share)


def _by_cause(evidence: Evidence, by_holder: dict[str, list[Held]]) -> Iterator[Finding]:
    """One for each holder. Routes that hold up one another have one cause, which is that they share a process."""
    found = {who: finding for who, routes in by_holder.items() for finding in _gil(evidence, routes)}
    routes = [who for who in found if by_holder[who][0][1].activity == model.REQUESTS]
    rivals = routes if any(found[who].route in routes for who in routes) else []
    yield from (finding for who, finding in found.items() if who not in rivals)
    for finding in _gil(evidence, [held for who in rivals for held in by_holder[who]]):
        yield finding._replace(advice=_MORE_PROCESSES)


def _long_pauses(pauses: spans.Spans[Event], routes: Sequence[Held]) -> set[Event]:
    """Those that the worst unit of each route sat through."""
    return {p for w, holder in routes for p in pauses.during(w.worst) if p.duration * holder.certainty >= LONG_STEP}


def _gc(evidence: Evidence, routes: list[Held], *, by_others: bool) -> Iterator[Finding]:
    def is_steady(waits: Waits, holder: Holder) -> bool:
        enough = max(NOTICEABLE, MOST * FELT * waits.row.requests)
        is_large = waits.time >= LARGE * waits.row.waited and waits.time * holder.certainty >= enough
        return is_large and waits.longest < MOST * waits.time

    pauses = _long_pauses(spans.collections(evidence.whole.profile), routes)
    stopped = sum(time * holder.certainty >= LONG_STEP for waits, holder in routes for time in waits.times)
    marked = sum(waits.by_second.total() * holder.certainty for waits, holder in routes)
    # Any program has a full collection now and then. Nobody would act on a single one.
    if not (any(is_steady(*route) for route in routes) or (pauses and max(stopped, len(pauses)) > 1)):
        return
    if marked < NOTICEABLE:
        return
    waits, holder = main = max(routes, key=lambda route: route[0].time)
    finding = _across("gc", routes, main, "paused by the garbage collector")
    detail = f"up to {words.time(max(other.longest for other, _ in routes))} in one {waits.row.noun}"
    # A full collection falls on whatever allocates next, so a line means something only if it sets several off.
    longest = max(pauses, key=lambda pause: pause.duration, default=None)
    there = sum(w.time for w, h in routes if h.function == holder.function)
    how = "gc.collect()" if holder.doing and holder.doing.callee == _COLLECT else "allocations"
    if holder.doing and there >= MOST * finding.time and not (longest and longest.duration >= NEARLY_ALL * there):
        detail += f", set off by {how} in {wording.name(holder.doing.function)}" + " on another thread" * by_others
    else:
        finding = finding._replace(function=None, line=0, stack=())
    finding = finding._replace(detail=detail, holder="")
    if longest:
        finding = finding.with_remarks(f"The longest freed {words.count(int(longest.value), 'object')}.")
        finding = finding._replace(advice=remedies.for_collections(finding.function))
    yield finding.with_figures(units_held_up=stopped)


def findings(evidence: Evidence, entries: Sequence[Entry]) -> Iterator[Finding]:
    by_holder: dict[str, list[Held]] = defaultdict(list)
    collected: dict[bool, list[Held]] = defaultdict(list)
    for entry in entries:
        if entry.waits and entry.holder and entry.cause == GIL:
            by_holder[entry.holder.who].append((entry.waits, entry.holder))
        elif entry.waits and entry.holder and entry.cause == COLLECTOR:
            collected[entry.holder.activity != model.REQUESTS].append((entry.waits, entry.holder))
    yield from _by_cause(evidence, by_holder)
    for by_others, routes in collected.items():
        yield from _gc(evidence, routes, by_others=by_others)
