"""Answers "why was this one slow?": the calls of a route's slowest unit, beside those of a usual one."""

from collections.abc import Iterator, Sequence

from tbprof.analysis import words
from tbprof.analysis.breakdown import Breakdown, Breakdowns, Step
from tbprof.analysis.findings.evidence import NOTICEABLE
from tbprof.analysis.profile_analysis import Analysis
from tbprof.analysis.routes import RouteRow
from tbprof.model import KeptUnit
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


def _main_steps(steps: Sequence[Step]) -> list[Step]:
    """A long outline loses its small branches, and then its middle: the cause is at its end."""
    whole = max(step.time for step in steps)
    large = [step for step in steps if step.time >= _SMALLEST_SHARE * whole]
    if len(large) > _MOST_STEPS:
        ends = [s for s, after in zip(large, [*large[1:], None], strict=True) if not after or after.depth <= s.depth]
        wanted = list(dict.fromkeys([*large[:2], *ends, *reversed(large)]))[:_MOST_STEPS]
        large = [step for step in large if step in wanted]
    depths = sorted({step.depth for step in large})
    return [step._replace(depth=depths.index(step.depth)) for step in large]


def _lines(row: RouteRow, found: Breakdown) -> Iterator[str]:
    unit = found.unit
    which = f"the first {row.noun}" if "first" in unit.why else f"the {row.noun} at {words.time(unit.start)}"
    median = f", p50 {duration(row.percentile(50))}" if row.steady else ""
    yield printable(f"{row.name}: {which} took {duration(unit.duration)}{median}")
    cells = [
        (duration(step.time), duration(step.usual if found.usual else None), f"{'. ' * step.depth}{step.function}")
        for step in _main_steps(found.steps)
    ]
    yield from ("  " + line for line in table(("this one", "a usual one", "function"), cells, "rrl").split("\n"))


def slow_units(analysis: Analysis, style: Style) -> list[str]:
    if analysis.measure != "wall":
        return []
    breakdowns = Breakdowns(analysis.profile)
    found = [(row, breakdowns.of(unit, row.percentile(50) or row.first)) for row, unit in _chosen(analysis)]
    lines = [line for row, breakdown in found if breakdown.steps for line in _lines(row, breakdown)]
    heading = style.heading("Why the slowest were slow", "functions' times with their callees, without the profiler's")
    return [heading, *lines] if lines else []
