"""`memory`: who holds the most, and whether that grows with each request or levels off."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tbprof import model
from tbprof.analysis import words
from tbprof.analysis.budget.evidence import Evidence
from tbprof.analysis.findings import wording
from tbprof.analysis.findings.finding import Finding
from tbprof.analysis.memory import Holder, growth, holders, joined
from tbprof.analysis.memory_growth import FEWEST_UNITS, Trend, Trends, resident_rise
from tbprof.analysis.routes import units_noun
from tbprof.model import Function

# Python takes small objects in blocks of 1 MiB, so any line may be charged for one by chance.
_LEAST, _LEAST_WITH_SMALL_OBJECTS = 1_500_000, 100_000
_LEAST_IN_BLOCKS = 4_000_000
_LEAST_SHARE = 0.02  # of all that is held. What grows is told however small its share
_MOST_JUDGED = 30
_MOST_ROUTES_APART = 3
_MOST_CALLERS = 3
# What grows will not stop at this size, and what is only borrowed matters for a moment.
_GROWS, _KEEPS, _BORROWS = 10, 1, 0.1
_LEAST_RISE = 50_000_000  # in a time profile, where the profiler's own tables grow too


class _Ranked(NamedTuple):
    weight: float
    finding: Finding


def _across_routes(found: Sequence[Holder]) -> list[Holder]:
    """A function that keeps a little on many routes, as middleware does, is one cause."""
    by_function: dict[Function, list[Holder]] = defaultdict(list)
    apart: list[Holder] = []
    for holder in found:
        (by_function[holder.line.function] if holder.route and not holder.imported else apart).append(holder)
    for group in by_function.values():
        is_spread = sum(one.retained for one in group[_MOST_ROUTES_APART:]) > group[0].retained / 4
        apart += [joined(group)] if is_spread else group
    return sorted(apart, key=lambda holder: -holder.retained)


def _trend_in_words(evidence: Evidence, holder: Holder, trend: Trend) -> str:
    if holder.is_one_off:
        return ", allocated once"
    rows = [evidence.rows[route] for route in holder.routes if route in evidence.rows]
    if not rows:
        return {Trend.GROWS: ", and was still growing", Trend.LEVELS_OFF: ", and has levelled off"}.get(trend, "")
    count, noun = sum(row.requests for row in rows), units_noun(rows)
    after = f" after {words.count(count, noun)}"
    if trend is Trend.GROWS:
        return f"{after}, and grows by {words.size(holder.retained / count)} with each"
    if trend is Trend.LEVELS_OFF:
        return f"{after}, and has levelled off"
    return f"{after}, too few to tell the trend" if count < FEWEST_UNITS else f"{after}, with no clear trend"


def _detail(evidence: Evidence, holder: Holder) -> str:
    function, origin = holder.line.function, holder.origin.function
    if function.is_builtin:
        return "in threads that ran no Python"
    where = f"in {wording.name(function)}"
    if len(holder.routes) > 1:
        where += f", on {len(holder.routes)} routes"
    if holder.imported:
        return f"in what is imported {where}"
    return where if origin == function else f"{where}, allocated by {origin.short_name}"


def _finding(evidence: Evidence, holder: Holder, headline: str, size: int) -> Finding:
    stack = tuple(place.function for place in holder.place.outwards())[::-1]
    callers = [wording.name(caller) for caller in stack[:-1] if evidence.profile.is_user_code(caller)]
    return Finding(
        "memory",
        holder.route,
        0,
        headline,
        _detail(evidence, holder),
        (f"via {' > '.join(callers[-_MOST_CALLERS:])}",) if callers else (),
        function=holder.line.function,
        line=holder.line.line,
        activity=holder.activity,
        stack=stack,
        size=size,
    )


def _is_mostly_blocks(holder: Holder) -> bool:
    return not holder.is_one_off and 2 * sum(holding.blocks for holding in holder.holdings) > holder.retained


def _keeping(evidence: Evidence, holder: Holder, trend: Trend) -> Finding:
    headline = f"holds {words.size(holder.retained)}{_trend_in_words(evidence, holder, trend)}"
    finding = _finding(evidence, holder, headline, holder.retained)
    if _is_mostly_blocks(holder):
        doubt = "mostly blocks for small objects, which other lines may have filled: --small-objects tells"
        return finding._replace(remarks=(*finding.remarks, doubt), command=("memory", "--small-objects"))
    if (grown := growth(evidence.whole.profile)) and holder.retained > grown.resident:
        doubt = "more than resident memory grew: pages that were never written take no room"
        return finding._replace(remarks=(*finding.remarks, doubt))
    return finding


def _ranked(evidence: Evidence, everyone: Sequence[Holder]) -> Iterator[_Ranked]:
    profile = evidence.profile
    least = _LEAST_WITH_SMALL_OBJECTS if all(heap.small_objects for heap in profile.heaps) else _LEAST
    trends = Trends(evidence.whole.profile, holders(evidence.whole.profile) if evidence.is_filtered else everyone)
    own = [holder for holder in _across_routes(everyone) if not holder.imported]
    large = max(least, _LEAST_SHARE * sum(holder.retained for holder in everyone))
    at_peak = evidence.measure == "peak_bytes"
    for holder in own[:_MOST_JUDGED]:
        if holder.retained < (_LEAST_IN_BLOCKS if _is_mostly_blocks(holder) else least):
            continue
        trend = trends.of(holder)
        if trend is Trend.GROWS or holder.retained >= large:
            weight = holder.peak if at_peak else holder.retained * (_GROWS if trend is Trend.GROWS else _KEEPS)
            yield _Ranked(weight, _keeping(evidence, holder, trend))
    # A server's own buffers come and go, and the user can do nothing about them.
    for holder in (one for one in own if one.route or profile.is_user_code(one.line.function)):
        if (borrowed := holder.peak - holder.retained) >= max(large, holder.retained):
            headline = f"borrowed {words.size(borrowed)} at the peak, and gave it back"
            yield _Ranked(borrowed * (1 if at_peak else _BORROWS), _finding(evidence, holder, headline, borrowed))


def in_holdings(evidence: Evidence) -> list[Finding]:
    """For a recording of `tbprof memory`, the most pressing first. Imports come up only if nothing else does."""
    everyone = holders(evidence.profile)
    found = [finding for _, finding in sorted(_ranked(evidence, everyone), key=lambda ranked: -ranked.weight)]
    return found or [_keeping(evidence, holder, Trend.UNKNOWN) for holder in everyone[:1] if holder.retained >= _LEAST]


def detect(evidence: Evidence) -> Iterator[Finding]:
    """For a recording of time, which knows only each process's resident memory."""
    if evidence.is_filtered:
        return
    size, units = resident_rise(evidence.whole.profile, _LEAST_RISE)
    if size:
        noun = units_noun(evidence.routes)
        yield Finding(
            "memory",
            "",
            0,
            f"resident memory rose by {words.size(size)} over the last {words.count(units, noun)}, and had not stopped",
            "`tbprof memory` finds the route and the line that keep it",
            activity=model.REQUESTS,
            size=size,
            command=("memory",),
        )
