"""What the page is given of a memory recording's lines."""

import heapq
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, TypeVar

from tbprof.analysis.memory import Holder, LineRow, by_line, holders
from tbprof.analysis.profile_analysis import Analysis
from tbprof.model import Amounts, Profile
from tbprof.render.html.excerpts import Excerpt, excerpt
from tbprof.render.html.frames import FunctionTable, text
from tbprof.render.memory import closing_lines

Row = TypeVar("Row", Holder, LineRow)

_MOST_HOLDERS, _MOST_LINES = 100, 20


def _largest(rows: Sequence[Row], count: int) -> list[Row]:
    return heapq.nlargest(count, rows, key=lambda row: max(row.retained, row.peak))


def held_by_route(profile: Profile) -> dict[str, dict[str, Any]]:
    """A process saves its memory when it ends, so nothing is known of one that was killed or is still running.

    A route that only such processes served is left out. If others served it too, its figures are `atLeast` these.
    """
    saved = {heap.process for heap in profile.heaps}
    parts, served_by = defaultdict(list), defaultdict(set)
    for call in profile.calls if saved else ():
        parts[call.label.route].append(call.cost.own)
    for unit in profile.unit_samples:
        served_by[unit.route].add(unit.process)
    return {
        route: {"amounts": Amounts.sum(parts[route]), "atLeast": not processes <= saved}
        for route, processes in served_by.items()
        if processes & saved
    }


def memory_data(analysis: Analysis, functions: FunctionTable) -> dict[str, Any] | None:
    profile = analysis.profile
    if not profile.holdings:
        return None

    def figures(row: Holder | LineRow) -> dict[str, Any]:
        function, line = row.line
        return {"function": functions[function], "line": line, "retained_bytes": row.retained, "peak_bytes": row.peak}

    def source(row: LineRow) -> str:
        found = excerpt(profile, *row.line)
        return text(found.lines[row.line.line - found.first].strip()) if isinstance(found, Excerpt) else ""

    return {
        "remarks": list(map(text, closing_lines(analysis))),
        "inBlocks": not all(heap.small_objects for heap in profile.heaps),
        "holders": [
            {
                **figures(holder),
                "route": text(holder.route),
                "activity": text(holder.activity),
                "imported": holder.imported,
            }
            for holder in _largest(holders(profile), _MOST_HOLDERS)
        ],
        "lines": [{**figures(row), "source": source(row)} for row in _largest(by_line(profile), _MOST_LINES)],
    }
