"""The program's own spans, counters and markers, for the summary and for JSON."""

from collections.abc import Sequence
from typing import Any

from tbprof.analysis.markers import counter_rows, marker_rows, span_rows
from tbprof.model import NANOSECONDS, Profile
from tbprof.render.style import Style
from tbprof.render.table import duration, table


def _number(value: float) -> str:
    return f"{value:,}" if isinstance(value, int) else f"{value:,.10g}"


def marker_sections(profile: Profile, style: Style, top: int) -> list[list[str]]:
    def section(heading: str, columns: Sequence[str], rows: Sequence[Sequence[object]], align: str) -> list[str]:
        more = [f"... and {len(rows) - top:,} more (--top)"] if len(rows) > top else []
        return [heading, table(columns, rows[:top], align), *more] if rows else []

    spans = [
        (
            f"{row.spans:,}",
            *map(duration, (row.total, row.total / row.spans, row.shortest, row.longest)),
            row.kind,
            row.domain or None,
            row.name,
        )
        for row in span_rows(profile)
    ]
    counters = [
        (*map(_number, (row.updates, row.last, row.least, row.greatest)), row.process, row.domain, row.name)
        for row in counter_rows(profile)
    ]
    markers = [(f"{row.marks:,}", row.domain, row.name) for row in marker_rows(profile)]
    return [
        section(
            style.heading("Your spans", "wall time; profile-trace.json has each one"),
            ("count", "total", "mean", "min", "max", "kind", "domain", "name"),
            spans,
            "rrrrrlll",
        ),
        section(
            style.heading("Your counters"),
            ("updates", "last", "min", "max", "process", "domain", "name"),
            counters,
            "rrrrrll",
        ),
        section(style.heading("Your markers"), ("count", "domain", "name"), markers, "rll"),
    ]


def markers_as_json(profile: Profile) -> dict[str, list[dict[str, Any]]]:
    return {
        "spans": [
            {
                "kind": row.kind,
                "domain": row.domain,
                "name": row.name,
                "count": row.spans,
                "total": row.total / NANOSECONDS,
                "min": row.shortest / NANOSECONDS,
                "max": row.longest / NANOSECONDS,
            }
            for row in span_rows(profile)
        ],
        "counters": [
            {
                "domain": row.domain,
                "name": row.name,
                "process": row.process,
                "updates": row.updates,
                "last": row.last,
                "min": row.least,
                "max": row.greatest,
            }
            for row in counter_rows(profile)
        ],
        "markers": [{"domain": row.domain, "name": row.name, "count": row.marks} for row in marker_rows(profile)],
    }
