"""Memory by line: the summary's sections, profile-lines.txt, and the rows of the JSON report."""

from collections.abc import Sequence
from typing import Any

from tbprof.analysis.memory import LineRow, by_line, holders
from tbprof.analysis.overview import title
from tbprof.model import Profile
from tbprof.render.style import Style
from tbprof.render.table import size, table

_SMALLEST_SHOWN = 0.005  # of the peak
_BLOCKS = "Small objects count in blocks of 1.0 MB, each on the line that needed a new one. --small-objects is exact."


def _worth_showing(profile: Profile) -> float:
    return _SMALLEST_SHOWN * sum(holding.peak for holding in profile.holdings)


def _line_table(rows: Sequence[LineRow], style: Style) -> list[str]:
    cells = [(size(row.retained), size(row.peak), row.line) for row in rows]
    heading = style.heading("Lines that allocated it", "with what C code allocated for them")
    return [heading, table(("retained", "at the peak", "line"), cells, "rrl")] if rows else []


def _holder_table(profile: Profile, style: Style, top: int, least: float) -> list[str]:
    shown = [holder for holder in holders(profile) if max(holder.retained, holder.peak) >= least][:top]
    cells = [(size(one.retained), size(one.peak), one.route or title(one.activity), one.line) for one in shown]
    heading = style.heading("Who holds it", "by the nearest function of yours, at its costliest line")
    return [heading, table(("retained", "at the peak", "for", "line"), cells, "rrll")] if shown else []


def _caveat(profile: Profile) -> list[str]:
    return [] if all(heap.small_objects for heap in profile.heaps) else [_BLOCKS]


def memory_sections(profile: Profile, style: Style, top: int) -> list[list[str]]:
    if not profile.holdings:
        return []
    least = _worth_showing(profile)
    lines = [row for row in by_line(profile) if max(row.retained, row.peak) >= least][:top]
    return [
        _holder_table(profile, style, top, least),
        [*_line_table(lines, style), "... [see profile-lines.txt]", *_caveat(profile)],
    ]


def memory_file(profile: Profile) -> str:
    sections = (_holder_table(profile, Style(), len(profile.holdings), 0), _line_table(by_line(profile), Style()))
    return "\n\n".join("\n".join(section) for section in (*sections, _caveat(profile)) if section) + "\n"


def lines_as_json(profile: Profile) -> list[dict[str, Any]]:
    return [
        {
            "file": function.file,
            "function": function.name,
            "line": line,
            "hits": None,
            "time": None,
            "retained_bytes": retained,
            "peak_bytes": peak,
        }
        for (function, line), retained, peak in by_line(profile)
    ]
