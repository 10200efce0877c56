"""The table of routes."""

from collections.abc import Sequence

from tbprof.analysis.routes import RouteRow
from tbprof.render.table import duration, size, table

CAVEAT = "latencies include the profiler's overhead; p50 to max leave out the first call"
_HEADINGS = ("total", "count", "errors", "bytes", "first", "p50", "p95", "p99", "max", "route")


def route_table(rows: Sequence[RouteRow]) -> str:
    cells = [
        (
            *(duration(row.total), row.requests, row.errors, size(row.size), duration(row.first)),
            *(duration(row.percentile(percent)) for percent in (50, 95, 99, 100)),
            row.name,
        )
        for row in rows
    ]
    return table(_HEADINGS, cells, "r" * 9 + "l")
