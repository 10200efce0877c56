"""What the page is given of a memory recording's lines."""

import heapq
from collections.abc import Sequence
from typing import Any, TypeVar

from tbprof.analysis.memory import Holder, LineRow, by_line, holders
from tbprof.analysis.profile_analysis import Analysis
from tbprof.render.html.excerpts import excerpt
from tbprof.render.html.frames import FunctionTable, text
from tbprof.render.memory import closing_lines

Row = TypeVar("Row", Holder, LineRow)

_MOST_HOLDERS, _MOST_LINES = 100, 20


def _largest(rows: Sequence[Row], count: int) -> list[Row]:
    return heapq.nlargest(count, rows, key=lambda row: max(row.retained, row.peak))


def memory_data(analysis: Analysis, functions: FunctionTable) -> dict[str, Any] | None:
    profile = analysis.profile
    if not profile.holdings:
        return None

    def figures(row: Holder | LineRow) -> dict[str, Any]:
        function, line = row.line
        return {"function": functions[function], "line": line, "retained_bytes": row.retained, "peak_bytes": row.peak}

    def source(row: LineRow) -> str:
        found = excerpt(profile, *row.line)
        return text(found.lines[row.line.line - found.first].strip()) if found else ""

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
