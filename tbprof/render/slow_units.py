"""Answers "why was this one slow?": the calls of a route's slowest unit, beside those of a usual one."""

from collections.abc import Iterator, Sequence

from tbprof.analysis import times_of_day
from tbprof.analysis.breakdown import Breakdown, Breakdowns, Step
from tbprof.analysis.profile_analysis import Analysis
from tbprof.analysis.routes import RouteRow
from tbprof.analysis.thresholds import NOTICEABLE
from tbprof.model import Function, KeptUnit, Profile
from tbprof.render.style import Style
from tbprof.render.table import duration, table
from tbprof.terminal import printable

_MOST_UNITS = 3
_MOST_STEPS = 8
_SLOWER = 2  # than the route's median
_SMALLEST_SHARE = 0.1


def _chosen(analysis: Analysis) -> list[tuple[RouteRow, KeptUnit]]:
    """Those that stand out, the furthest first. Whoever names a route gets its slowest all the same."""
    rows = {row.name: row for row in analysis.routes if not row.is_stream}
    pairs = [(rows[unit.route], unit) for unit in analysis.profile.kept_units if unit.route in rows]
    excess = {unit.start: unit.duration - (row.percentile(50) or row.first) for row, unit in pairs}
    pairs.sort(key=lambda pair: -excess[pair[1].start])
    if analysis.selection.route is not None:
        return pairs[:_MOST_UNITS]
    slowest = {row.name: (row, unit) for row, unit in reversed(pairs)}.values()
    far = [p for p in slowest if excess[p[1].start] >= max(NOTICEABLE, p[1].duration * (1 - 1 / _SLOWER))]
    return sorted(far, key=lambda pair: -excess[pair[1].start])[:_MOST_UNITS]


def _with_callers(steps: Sequence[Step]) -> Iterator[tuple[int, tuple[int, ...]]]:
    """The place of each step, and those of the steps above it."""
    above: list[int] = []
    for place, step in enumerate(steps):
        while above and steps[above[-1]].depth >= step.depth:
            above.pop()
        yield place, tuple(above)
        above.append(place)


def _main_steps(steps: Sequence[Step], profile: Profile) -> list[Step]:
    """A long outline loses, one by one, the steps that account for the least which their callees do not."""
    callers = dict(_with_callers(steps))
    importing = {place for place, step in enumerate(steps) if step.function.path.startswith("<frozen importlib")}
    least = _SMALLEST_SHARE * max(step.time for step in steps)
    kept = [
        place
        for place, step in enumerate(steps)
        if step.time >= least and (step.function.name == "<module>" or importing.isdisjoint(callers[place]))
    ]

    def caller(place: int) -> int | None:
        return next((above for above in reversed(callers[place]) if above in kept), None)

    def worth(place: int) -> float:
        below = sum(steps[other].time for other in kept if caller(other) == place)
        return steps[place].time - below + least * profile.is_user_code(steps[place].function)

    while len(kept) > _MOST_STEPS:
        kept.remove(min(kept, key=worth))
    return [steps[place]._replace(depth=sum(above in kept for above in callers[place])) for place in kept]


def _place(function: Function) -> str:
    return "" if function.is_builtin else f"{function.file.rpartition('/')[2]}:{function.line}"


def _lines(row: RouteRow, found: Breakdown, profile: Profile) -> Iterator[str]:
    unit = found.unit
    which = (
        f"the first {row.noun}"
        if "first" in unit.why
        else f"the {row.noun} at {times_of_day.moment(profile, unit.start)}"
    )
    median = f", p50 {duration(row.percentile(50))}" if row.steady else ""
    yield printable(f"{row.name}: {which} took {duration(unit.duration)}{median}")
    cells = [
        (
            duration(step.time),
            duration(step.usual if found.usual else None),
            ". " * step.depth + step.function.short_name,
            _place(step.function),
        )
        for step in _main_steps(found.steps, profile)
    ]
    yield from ("  " + line for line in table(("this one", "a usual one", "function", ""), cells, "rrll").split("\n"))


def slow_units(analysis: Analysis, style: Style) -> list[str]:
    if analysis.measure != "wall":
        return []
    breakdowns = Breakdowns(analysis.profile)
    found = [(row, breakdowns.of(unit, row.percentile(50) or row.first)) for row, unit in _chosen(analysis)]
    lines = [line for row, breakdown in found if breakdown.steps for line in _lines(row, breakdown, analysis.profile)]
    heading = style.heading("Why the slowest were slow", "functions' times with their callees, without the profiler's")
    return [heading, *lines] if lines else []
