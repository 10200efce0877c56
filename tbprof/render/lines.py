"""Source listings with hits and times: profile-lines.txt, and the summary's section."""

from collections.abc import Sequence

from tbprof.analysis.lines import (
    awaits,
    by_time,
    calls_itself,
    costliest_lines,
    counted_again,
    hot_lines,
    never_called,
    recursive_lines,
    saw_every_line,
    total_time,
)
from tbprof.model import Listing, Profile
from tbprof.render.style import Style
from tbprof.render.table import duration, table
from tbprof.terminal import printable

_CAVEAT = "wall time, with what each line calls"
_LEGEND = "> marks a function's costliest lines, and ! a line that never ran."
_RECURSIVE = "recursive: the time of an inner call is on its own lines, and not on the line that made it"
_COUNTED_AGAIN = "recursive, so it has no total: a line that calls it counts the time of the inner call's lines again"
_AWAITS_LEFT_OUT = "without the time spent at an await or after it on the same line"
_NO_SOURCE = "(source not available)"
_HEADINGS = ("line", "hits", "time", "per hit", "share")
_MOST_LINES_IN_SUMMARY = 120
_WIDEST_QUOTE = 70


def _text(listing: Listing, line: int) -> str:
    offset = line - listing.function.line
    return listing.source[offset].expandtabs() if 0 <= offset < len(listing.source) else _NO_SOURCE


def _per_hit(nanoseconds: float) -> str:
    return f"{nanoseconds / 1000:.2f} µs" if nanoseconds < 1_000_000 else duration(nanoseconds)


def _figures(listing: Listing, line: int, total: int) -> tuple[str, ...]:
    hits, time = listing.hits.get(line, 0), listing.times.get(line, 0)
    if not hits:
        return "0" if line in listing.executable else "", "", "", ""
    share = f"{time / total:.1%}" if total and line not in counted_again(listing) else ""
    return f"{hits:,}", duration(time), _per_hit(time / hits), share


def remark(listing: Listing) -> str:
    """Its total, and what that leaves out."""
    if calls_itself(listing):
        return _COUNTED_AGAIN
    total = duration(total_time(listing))
    if not listing.corrected and awaits(listing):
        return f"{total}, {_AWAITS_LEFT_OUT}"
    return f"{total}; {_RECURSIVE}" if recursive_lines(listing) else total


def _listing(profile: Profile, listing: Listing, style: Style) -> list[str]:
    """Laid out by hand, as a table would strip the indentation."""
    first, total = listing.function.line, total_time(listing)
    numbers = sorted({*range(first, first + len(listing.source)), *listing.executable, *listing.hits})
    never_ran = listing.executable - listing.hits.keys() if saw_every_line(profile) else set()
    marks = dict.fromkeys(never_ran, "!") | {hot.line: ">" for hot in hot_lines(listing)}
    cells = [_HEADINGS, *((str(line), *_figures(listing, line, total)) for line in numbers)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    opening = _text(listing, first)
    margin = " " * (len(opening) - len(opening.lstrip()))
    texts = ["  source"]
    for line in numbers:
        ending = "  # never ran" if marks.get(line) == "!" else ""
        texts.append(f"{marks.get(line, ' ')} {printable(_text(listing, line).removeprefix(margin))}{ending}")
    rows = ["  ".join([*map(str.rjust, row, widths), text]).rstrip() for row, text in zip(cells, texts, strict=True)]
    return [
        style.heading(printable(str(listing.function)), remark(listing)),
        *rows,
    ]


def _hottest(listings: Sequence[Listing], style: Style, top: int) -> list[str]:
    rows = []
    for listing, line, _ in costliest_lines(listings)[:top]:
        quote, function = _text(listing, line).strip(), listing.function
        quote = quote if len(quote) <= _WIDEST_QUOTE else quote[: _WIDEST_QUOTE - 3] + "..."
        place = f"{function.file.rpartition('/')[2]}:{line}({function.name})"
        rows.append((*_figures(listing, line, total_time(listing)), place, quote))
    heading = style.heading("Costliest lines", f"{_CAVEAT}; share of its function; callers rank lower")
    return [heading, table((*_HEADINGS[1:], "where", "source"), rows, "rrrrll")] if rows else []


def lines_file(profile: Profile) -> str:
    listings, style = by_time(profile), Style()
    sections = [
        [
            printable(note.text)
            for note in profile.notes
            if note.topic in ("lines", "unfinished", "hook", "trace hook", "missing")
        ],
        _hottest(listings, style, len(listings) * 5),
        [f"Functions by total time ({_CAVEAT}). {_LEGEND}"] if listings else [],
        *(_listing(profile, listing, style) for listing in listings),
        [f"{printable(str(listing.function))}: never called" for listing in never_called(profile)],
    ]
    return "\n\n".join("\n".join(section) for section in sections if section) + "\n"


def line_sections(profile: Profile, style: Style, top: int, match: str | None = None) -> list[list[str]]:
    """Whole listings when they are few, or asked for by name."""
    listings = [one for one in by_time(profile) if match is None or match.lower() in str(one.function).lower()]
    if not listings:
        return [[printable(f"No function that ran matches {match!r}.")]] if match and profile.listings else []
    if match is None and sum(len(listing.source) for listing in listings) > _MOST_LINES_IN_SUMMARY:
        return [[*_hottest(listings, style, top), "... [see profile-lines.txt]"]]
    whole = [_listing(profile, listing, style) for listing in listings[:top]]
    return [_hottest(listings, style, top), *whole, [_LEGEND, "... [see profile-lines.txt]"]]
