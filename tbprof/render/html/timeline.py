"""What the page is given of the timeline, and of the single units on it."""

from collections import defaultdict
from collections.abc import Container, Sequence
from typing import Any

from tbprof.analysis.breakdown import Breakdowns
from tbprof.analysis.routes import RouteRow
from tbprof.analysis.timeline import Timeline
from tbprof.model import Event, KeptUnit, Profile, Unit
from tbprof.render.html.frames import FunctionTable, text

MOST_BREAKDOWNS = 600
_FAILED, _UNFINISHED, _INTERRUPTED, _STREAM = 1, 2, 4, 8  # as in items.js


def knows_queue(unit: Unit) -> bool:
    """If not, its arrival went unseen, and it may have waited for longer than its latency says."""
    return unit.entry is not None or bool(unit.waits)


def _figures(item: Unit | Event, queues: dict[str, int]) -> tuple[Any, ...]:
    if isinstance(item, Event):
        return (item.value,)
    flags = _FAILED * item.failed | _UNFINISHED * item.unfinished | _INTERRUPTED * item.interrupted
    waits = [figure for queue, time in item.waits for figure in (queues.setdefault(queue.name, len(queues)), time)]
    queueing = [item.delay, *waits] if knows_queue(item) else None
    return item.status, item.size, flags | _STREAM * item.stream, queueing, *(item.split or ())


def timeline_data(laid_out: Timeline) -> dict[str, Any]:
    """An item is its start, duration, lane and name. An event then has its value.

    A unit has its status, size, flags, queueing and split. Queueing is its delay, then each queue's number and time.
    """
    queues: dict[str, int] = {}
    names: dict[tuple[str, str], int] = {}
    tracks = []
    for kind, name, process, items, lanes in laid_out.tracks:
        rows = []
        for item, lane in zip(items, lanes, strict=True):
            number = names.setdefault((item.route if isinstance(item, Unit) else item.name, item.kind), len(names))
            rows.append((item.start, item.duration, lane, number, *_figures(item, queues)))
        if rows:
            tracks.append(
                {"kind": kind, "name": text(name), "process": process, "lanes": max(lanes) + 1, "items": rows}
            )
    return {
        "start": laid_out.start,
        "end": laid_out.end,
        "names": [text(name) for name, _ in names],
        "kinds": [text(kind) for _, kind in names],
        "queues": list(map(text, queues)),
        "tracks": tracks,
        "rate": laid_out.rate,
    }


def clock_data(profile: Profile) -> list[dict[str, Any]] | None:
    """From each `moment` on, the time of day runs from `local`, which is in milliseconds as if its zone were UTC."""
    return profile.clock and [
        {"moment": moment, "local": epoch / 1e6 + utc_offset * 1000, "zone": text(zone)}
        for moment, epoch, utc_offset, zone in profile.clock.readings
    ]


def units_to_explain(profile: Profile, routes: Sequence[RouteRow], cited: Container[int]) -> list[KeptUnit]:
    """First those that start at a `cited` moment, then each route's slowest, then its next slowest, and so on."""
    by_route = defaultdict(list)
    for unit in sorted(profile.kept_units, key=lambda unit: -unit.duration):
        by_route[unit.route].append(unit)
    ranked = [(unit.start not in cited, place, unit) for row in routes for place, unit in enumerate(by_route[row.name])]
    return [unit for _, _, unit in sorted(ranked, key=lambda entry: entry[:2])[:MOST_BREAKDOWNS]]


def breakdown_data(
    profile: Profile, routes: Sequence[RouteRow], units: Sequence[KeptUnit], functions: FunctionTable
) -> dict[int, dict[str, Any]]:
    """Keyed by each unit's start. `usual` is the start of the unit that it is compared with."""
    medians = {row.name: row.percentile(50) or row.first for row in routes}
    breakdowns = Breakdowns(profile)
    data = {}
    for unit in units:
        _, usual, steps = breakdowns.of(unit, medians[unit.route])
        rows = [(step.depth, functions[step.function], step.time, step.usual) for step in steps]
        data[unit.start] = {"usual": usual and usual.start, "first": "first" in unit.why, "steps": rows}
    return data
