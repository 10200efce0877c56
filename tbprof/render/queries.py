"""The table of database statements, as text and for JSON."""

from typing import Any

from tbprof.analysis.queries import brief, summed
from tbprof.model import NANOSECONDS, Profile, Query
from tbprof.render.style import Style
from tbprof.render.table import duration, table
from tbprof.terminal import printable

_WIDTH = 100


def _origin(query: Query) -> str:
    asker = query.asker
    place = f", from {asker.name}, {asker.file}:{asker.line}" if asker.name else ""
    return (query.label.route or "outside requests") + place


def query_sections(profile: Profile, style: Style, top: int) -> list[list[str]]:
    """Those that somebody waited for come first."""
    queries = sorted(summed(profile.queries), key=lambda query: not query.label.route)
    shown = queries[: (top + 1) // 2]  # each takes two lines
    if not shown:
        return []
    figures = [
        (duration(q.time), f"{q.times:,}", f"{q.most:,}" if q.label.route else None, duration(q.slowest)) for q in shown
    ]
    heading, *rows = table(("total", "times", "most", "slowest"), figures, "rrrr").split("\n")
    indent = len(heading) + 2
    lines = [style.heading("Statements", "in the driver, with fetching; most: times in one request"), heading]
    for row, query in zip(rows, shown, strict=True):
        lines.append(f"{row}  {printable(brief(query.statement, _WIDTH - indent))}")
        lines.append(" " * (indent + 2) + printable(_origin(query)))
    more = len(queries) - len(shown)
    return [lines + [f"... and {more:,} more (--json)"] * bool(more)]


def queries_as_json(profile: Profile) -> list[dict[str, Any]]:
    return [
        {
            "statement": query.statement,
            "route": query.label.route or None,
            "function": query.asker.name or None,
            "file": query.asker.file if query.asker.name else None,
            "line": query.asker.line or None,
            "count": query.times,
            "units": query.units if query.label.route else None,
            "most_in_a_unit": query.most if query.label.route else None,
            "batches": query.batches,
            "seconds": query.time / NANOSECONDS,
            "slowest": query.slowest / NANOSECONDS,
        }
        for query in summed(profile.queries)
    ]
