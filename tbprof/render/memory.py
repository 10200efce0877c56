"""Memory: the end of the first screen, the summary's sections, profile-lines.txt, and the rows of the JSON report."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from tbprof import model
from tbprof.analysis import words
from tbprof.analysis.memory import Holder, LineRow, by_line, growth, holders
from tbprof.analysis.overview import title
from tbprof.analysis.profile_analysis import Analysis
from tbprof.analysis.routes import units_noun
from tbprof.model import Profile
from tbprof.render.style import Style
from tbprof.render.table import size, table

_SMALLEST_SHOWN = 0.005  # of the peak
_LARGEST_PARTS = 3
_IMPORTED = "imported modules"
_GROUPS = {model.IMPORTS: "start-up", model.INIT: "start-up", model.BACKGROUND: "background"}
_BLOCKS = "Small objects count in blocks of 1.0 MB, each on the line that needed a new one. --small-objects is exact."


def _explained(profile: Profile) -> list[str]:
    if (grown := growth(profile)) is None:
        return []
    who = "the process" if grown.processes == 1 else f"{grown.processes} processes"
    whole = f"the {words.size(grown.resident)} that {who} grew"
    if grown.traced > grown.resident:
        return [f"The profile explains all of {whole}; some was asked for and never written."]
    left, others = grown.resident - grown.traced, []
    for name, part in (("mapped files", grown.from_files), ("profiler", grown.profiler)):
        if (share := words.share(min(part, left), grown.resident)) != "0%":
            others.append(f"{name} {share}")
        left -= min(part, left)
    rest = f" ({', '.join(others)})" if others else ""
    return [f"The profile explains {words.share(grown.traced, grown.resident)} of {whole}{rest}."]


def closing_lines(analysis: Analysis) -> list[str]:
    """What the first screen says below its findings."""
    units = units_noun(analysis.routes) + "s"
    groups = {**_GROUPS, model.REQUESTS: units}
    parts: Counter[str] = Counter()
    for holder in holders(analysis.profile):
        name = _IMPORTED if holder.imported else groups.get(holder.activity) or title(holder.activity)
        parts[name] += holder.retained
    if not parts.total():
        return []
    shown = [(name, held) for name, held in parts.most_common(_LARGEST_PARTS) if held >= parts.total() / 100]
    if analysis.routes and units not in dict(shown):  # that they hold next to nothing is news
        shown.append((units, parts[units]))
    held = f"{words.size(parts.total())} held: {', '.join(f'{name} {words.size(held)}' for name, held in shown)}"
    # A process's growth cannot be split by route.
    narrowed = analysis.selection.route or analysis.selection.activity or analysis.selection.thread
    return [held, *([] if narrowed else _explained(analysis.profile))]


def _worth_showing(profile: Profile) -> float:
    return _SMALLEST_SHOWN * sum(holding.peak for holding in profile.holdings)


def _by_purpose(analysis: Analysis, style: Style, top: int) -> list[str]:
    retained: Counter[str] = Counter()
    peak: Counter[str] = Counter()
    for holding in analysis.profile.holdings:
        name = holding.label.route or title(holding.label.activity)
        retained[name] += holding.retained
        peak[name] += holding.peak
    counts = {row.name: f"{row.requests:,}" for row in analysis.routes}
    ranked = (peak if analysis.measure == "peak_bytes" else retained).most_common(top)
    cells = [(size(retained[name]), size(peak[name]), counts.get(name, ""), name) for name, _ in ranked]
    heading = style.heading("By route and activity", "what each allocated, whoever refers to it now")
    return [heading, table(("retained", "at the peak", "count", "for"), cells, "rrrl")]


def _line_table(rows: Sequence[LineRow], style: Style) -> list[str]:
    cells = [(size(row.retained), size(row.peak), row.line) for row in rows]
    heading = style.heading("Lines that allocated it", "with what C code allocated for them")
    return [heading, table(("retained", "at the peak", "line"), cells, "rrl")] if rows else []


def _holder_table(shown: Sequence[Holder], style: Style) -> list[str]:
    cells = [
        (
            size(one.retained),
            size(one.peak),
            one.route or title(one.activity),
            f"{one.line}{' [imports]' * one.imported}",
        )
        for one in shown
    ]
    heading = style.heading("Who holds it", "by the nearest function of yours, at its costliest line")
    return [heading, table(("retained", "at the peak", "for", "line"), cells, "rrll")] if shown else []


def _caveat(profile: Profile) -> list[str]:
    return [] if all(heap.small_objects for heap in profile.heaps) else [_BLOCKS]


def memory_sections(analysis: Analysis, style: Style, top: int) -> list[list[str]]:
    profile = analysis.profile
    if not profile.holdings:
        return []
    least = _worth_showing(profile)

    def chosen(row: Holder | LineRow) -> int:
        return row.peak if analysis.measure == "peak_bytes" else row.retained

    lines = [row for row in sorted(by_line(profile), key=chosen, reverse=True) if max(row.retained, row.peak) >= least]
    large = [one for one in sorted(holders(profile), key=chosen, reverse=True) if max(one.retained, one.peak) >= least]
    return [
        _by_purpose(analysis, style, top),
        _holder_table(large[:top], style),
        [*_line_table(lines[:top], style), "... [see profile-lines.txt]", *_caveat(profile)],
    ]


def memory_file(profile: Profile) -> str:
    sections = (_holder_table(holders(profile), Style()), _line_table(by_line(profile), Style()))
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
