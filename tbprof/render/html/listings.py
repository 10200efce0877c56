"""What the page is given of the functions that were timed line by line."""

from typing import Any

from tbprof.analysis.lines import calls_itself, costliest_lines, counted_again, saw_every_line, total_time
from tbprof.model import Listing, Profile
from tbprof.render.html.frames import FunctionTable, text
from tbprof.render.lines import remark

MOST_SOURCE_LINES = 12_000


def _line(listing: Listing, number: int, source: str, total: int | None, *, zero_is_known: bool) -> tuple[Any, ...]:
    """Its text, hits, time and share. One that cannot run, or may have run unseen, has only its text."""
    shown = text(source.rstrip().expandtabs())
    if number not in listing.hits and not (zero_is_known and number in listing.executable):
        return (shown,)
    time = listing.times.get(number, 0)
    return shown, listing.hits.get(number, 0), time, round(time / total, 5) if total else None


def listing_data(profile: Profile, functions: FunctionTable) -> dict[str, list[Any]]:
    """The listings, the costliest first, and their costliest lines as the text ranks them."""
    entries, kept, room = [], [], MOST_SOURCE_LINES
    zero_is_known = saw_every_line(profile)
    for listing in sorted(profile.listings, key=total_time, reverse=True):
        first, total, inflated = listing.function.line, total_time(listing), counted_again(listing)
        # The source may have been unreadable, and the figures are still worth having.
        source = listing.source + [""] * min(max(listing.hits, default=0) + 1 - first - len(listing.source), room)
        if len(source) > room:
            continue
        room -= len(source)
        lines = [
            _line(listing, number, line, None if number in inflated else total, zero_is_known=zero_is_known)
            for number, line in enumerate(source, first)
        ]
        summary = {"time": total, "recursive": calls_itself(listing), "remark": remark(listing) if listing.hits else ""}
        entries.append({"function": functions[listing.function], **summary, "lines": lines})
        kept.append(listing)
    ranked = [(functions[listing.function], line, passes_on) for listing, line, passes_on in costliest_lines(kept)]
    return {"listings": entries, "costliestLines": ranked}
