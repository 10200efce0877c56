"""The table of routes."""

from collections.abc import Sequence

from tbprof.analysis.routes import RouteRow
from tbprof.render.table import duration, size, table

CAVEAT = "latencies include the profiler's cost; p50 to max leave out the first call"
_HEADINGS = ("count", "errors", "bytes", "first", "p50", "p95", "p99", "max", "route")
_SPLIT = ("work", "wait", "profiler")
_WORTH_A_COLUMN = 0.05  # of any route's time, in queues


def _split(row: RouteRow) -> list[str]:
    parts = (row.split.work, row.split.wait, row.split.cost) if row.split else (None,) * len(_SPLIT)
    return list(map(duration, parts))


def split_in_words(row: RouteRow, *, busy: bool) -> str:
    work, wait, cost = _split(row)
    return (
        f"{work} of work + {wait} of waits{' (also for a core)' * busy} + {cost} for the profiler" if row.split else ""
    )


def route_table(rows: Sequence[RouteRow], *, with_split: bool = True) -> str:
    has_split = with_split and any(row.split for row in rows)
    has_queue = with_split and any(row.queued >= _WORTH_A_COLUMN * row.total > 0 for row in rows)
    cells = [
        (
            duration(row.total),
            *_split(row) * has_split,
            *[duration(row.queued)] * has_queue,
            *(row.requests, row.errors, size(row.size), duration(row.first_call)),
            *(duration(row.percentile(percent)) for percent in (50, 95, 99, 100)),
            row.name + " [stream]" * row.is_stream,
        )
        for row in rows
    ]
    headings = ("total", *_SPLIT * has_split, *["queue"] * has_queue, *_HEADINGS)
    return table(headings, cells, "r" * (len(headings) - 1) + "l")
