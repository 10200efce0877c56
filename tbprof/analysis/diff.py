"""What changed between two profiles."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from tbprof.analysis.culprits import NOISE, Culprit, Weighed, culprits
from tbprof.analysis.findings.finding import Finding
from tbprof.analysis.functions import function_costs
from tbprof.analysis.idle import is_idle
from tbprof.analysis.matching import match_functions
from tbprof.analysis.profile_analysis import Analysis
from tbprof.analysis.routes import RouteRow, units_noun
from tbprof.model import BYTES, REQUESTS, Call, Function, Label, Measure

# The notes that say that a recording lacks some of its run's work.
_GAPS = ("missing", "live", "disk")
# Weights are fractions, so equal figures can differ in their last bits.
_DIGITS = 6
# In a whole run. Less than this is not worth a name.
_LEAST_TIME, _LEAST_BYTES = 5_000_000, 100_000


class Change(NamedTuple):
    old: float
    new: float

    @property
    def difference(self) -> float:
        return round(self.new - self.old, _DIGITS)


class Figures(NamedTuple):
    calls: float
    own: float
    total: float


class FunctionChange(NamedTuple):
    old: Function | None  # None if it ran only in the new profile
    new: Function | None
    calls: Change | None  # None unless both profiles count calls
    tottime: Change
    cumtime: Change

    @property
    def function(self) -> Function:
        return next(filter(None, (self.new, self.old)))


class RouteChange(NamedTuple):
    old: RouteRow | None
    new: RouteRow | None
    latency: Change | None  # None unless both served it
    first_only: bool  # the latencies are first requests, as a side has no others. Otherwise they are medians
    calls: Change | None  # function calls per request
    held: Change | None = None  # bytes, in a diff of memory

    @property
    def route(self) -> RouteRow:
        return next(filter(None, (self.new, self.old)))

    @property
    def requests(self) -> Change:
        return Change(self.old.requests if self.old else 0, self.new.requests if self.new else 0)


class Side:
    """One of the two profiles, and how much each part of its work counts."""

    def __init__(self, analysis: Analysis, mix: dict[str, float] | None, *, keep_idle: bool) -> None:
        """`mix` has each route's share of an average request. Without it, all work counts as it is."""
        self.analysis = analysis
        self.profile = analysis.profile
        self._keep_idle = keep_idle or analysis.measure != "wall"
        self._weights = None
        if mix is not None:
            self._weights = {row.name: mix.get(row.name, 0) / row.requests for row in analysis.routes}

    def weight(self, label: Label, function: Function) -> float:
        if self._weights is not None:
            # What a server does for a request before it knows the route is shared among them all.
            return self._weights.get(label.route, 1 / self.profile.unit_count) if label.activity == REQUESTS else 0
        # Idle time says only how long the server was left running.
        return 1 if self._keep_idle or not is_idle(self.profile, label, function) else 0

    @cached_property
    def figures(self) -> dict[Function, Figures]:
        by_weight: dict[float, list[Call]] = defaultdict(list)
        for call in self.profile.calls:
            if weight := self.weight(call.label, call.function):
                by_weight[weight].append(call)
        measure = self.analysis.measure
        sums: dict[Function, Figures] = {}
        for weight, calls in by_weight.items():
            for function, cost in function_costs(calls).items():
                count, own, total = sums.get(function, (0, 0, 0))
                sums[function] = Figures(
                    count + weight * cost.calls,
                    own + weight * cost.own[measure],
                    total + weight * cost.total[measure],
                )
        return sums

    @cached_property
    def waited(self) -> float:
        weights = self._weights
        return sum(row.waited * (1 if weights is None else weights[row.name]) for row in self.analysis.routes)

    @cached_property
    def calls_by_route(self) -> Counter[str]:
        calls: Counter[str] = Counter()
        for call in self.profile.calls:
            calls[call.label.route] += call.cost.calls
        return calls

    @cached_property
    def own_by_route(self) -> Counter[str]:
        amounts: Counter[str] = Counter()
        for call in self.profile.calls:
            amounts[call.label.route] += call.cost.own[self.analysis.measure]
        return amounts


def _knows_routes(analysis: Analysis) -> bool:
    return any(call.label.route for call in analysis.profile.calls)


class Diff:
    """Where the traffic differs, figures are for one average request to the routes that both served.

    Both sides are given the old run's mix of routes, or more requests to a slow route would pass for a slowdown.
    """

    def __init__(self, old: Analysis, new: Analysis) -> None:
        before, after = ({row.name: row.requests for row in side.routes} for side in (old, new))
        shared = {name: requests for name, requests in before.items() if name in after}
        whole = sum(shared.values())
        self.same_traffic = before == after
        self.measure = Measure.named(new.measure)
        # A full cache holds as much after any number of requests, so bytes are never divided among them.
        self.in_bytes = self.measure.unit == BYTES
        divisible = bool(shared) and not self.in_bytes and _knows_routes(old) and _knows_routes(new)
        self.per_request = not self.same_traffic and divisible
        mix = {name: requests / whole for name, requests in shared.items()} if self.per_request else None
        # A pstats file knows no activities, routes or idle time, so those of a recording have no counterpart.
        self.labelled = old.profile.labelled and new.profile.labelled
        self.old, self.new = self.sides = [Side(side, mix, keep_idle=not self.labelled) for side in (old, new)]
        self.has_functions = all(side.profile.calls for side in self.sides)
        self.counts_calls = self.has_functions and all(side.profile.counts_calls for side in self.sides)
        self.noun = units_noun([*old.routes, *new.routes])
        self.clock = next((side.measure for side in (old, new) if side.profile.states_clock), None)

    @cached_property
    def renamed(self) -> dict[Function, Function]:
        """The new profile's name for each old function that it has."""
        old, new = ({call.function for call in side.profile.calls} for side in self.sides)
        return match_functions(old, new, bare_names=not self.labelled)

    @cached_property
    def functions(self) -> list[FunctionChange]:
        """By the change in own time, the largest first."""
        if not self.has_functions:
            return []
        before, unmatched = self.old.figures, dict(self.new.figures)
        nothing = (0.0, 0.0, 0.0)

        def row(old: Function | None, new: Function | None) -> FunctionChange:
            calls, own, total = map(Change, before[old] if old else nothing, unmatched.pop(new) if new else nothing)
            return FunctionChange(old, new, calls if self.counts_calls else None, own, total)

        rows = [row(old, new if (new := self.renamed.get(old)) in unmatched else None) for old in before]
        rows += [row(None, new) for new in list(unmatched)]
        return sorted(rows, key=lambda row: (-abs(row.tottime.difference), row.function))

    @cached_property
    def _rows(self) -> dict[Function, FunctionChange]:
        return {row.function: row for row in self.functions}

    @cached_property
    def culprits(self) -> list[Culprit]:
        if not self.has_functions:
            return []
        least = (
            _LEAST_BYTES if self.in_bytes else _LEAST_TIME / (self.old.profile.unit_count if self.per_request else 1)
        )
        old = Weighed(self.old.analysis.paths, self.old.weight, self.renamed)
        return list(culprits(old, Weighed(self.new.analysis.paths, self.new.weight, {}), least))

    def calls_of(self, function: Function) -> Change | None:
        return self._rows[function].calls if function in self._rows else None

    def caller_of(self, culprit: Culprit) -> Function | None:
        """If its calls changed as its cost did, the nearest caller that runs as often as before."""

        def follows(function: Function) -> bool:
            calls = self.calls_of(function)
            sign = 1 if culprit.new > culprit.old else -1
            return calls is not None and sign * calls.difference > NOISE * max(calls)

        return (
            next((f for f in reversed(culprit.callers) if not follows(f)), None) if follows(culprit.function) else None
        )

    def _is_news(self, finding: Finding, function: Function | None, sign: int) -> bool:
        if finding.route and not all(finding.route in side.analysis.evidence.rows for side in self.sides):
            return False
        if finding.kind not in ("hot", "wait") and not self.in_bytes:
            # Each needs evidence that an old recording, or another mode's, may lack.
            evidence = {("gil" in side.profile.path_measures, side.analysis.paths.estimated) for side in self.sides}
            return len(evidence) == 1
        # These go by shares, which also move when only something else changed.
        row = self._rows.get(function) if function else None
        if row is None:
            return False
        of_callees = sum(culprit.new - culprit.old for culprit in self.culprits if function in culprit.callers)
        whole = max(row.cumtime) - abs(of_callees)
        return sign * (row.cumtime.difference - of_callees) > NOISE * whole

    def _findings_only_in(self, side: Side, other: Side) -> list[Finding]:
        def now(finding: Finding, its_side: Side) -> Function | None:
            function = finding.function
            if function and its_side is self.old:
                function = self.renamed.get(function, function)
            return function

        def key(finding: Finding, its_side: Side) -> tuple[str, ...]:
            function = now(finding, its_side)
            return (finding.kind, finding.route, *((function.file, function.name) if function else ()))

        known, sign = {key(finding, other) for finding in other.analysis.findings}, 1 if side is self.new else -1
        alone = (finding for finding in side.analysis.findings if key(finding, side) not in known)
        return [finding for finding in alone if self.has_functions and self._is_news(finding, now(finding, side), sign)]

    @cached_property
    def findings_came(self) -> list[Finding]:
        return self._findings_only_in(self.new, self.old)

    @cached_property
    def findings_went(self) -> list[Finding]:
        return self._findings_only_in(self.old, self.new)

    def functions_matching(self, text: str) -> list[FunctionChange]:
        return [row for row in self.functions if text in str(row.function)]

    @cached_property
    def time(self) -> Change | None:
        return Change(*(sum(row.own for row in s.figures.values()) for s in self.sides)) if self.has_functions else None

    @cached_property
    def waited(self) -> Change | None:
        """The latencies of the units, without the profiler's cost where that is known."""
        if self.in_bytes or not all(side.waited for side in self.sides):
            return None
        return Change(self.old.waited, self.new.waited)

    @cached_property
    def calls(self) -> Change | None:
        return (
            Change(*(sum(row.calls for row in s.figures.values()) for s in self.sides)) if self.counts_calls else None
        )

    def _route(self, old: RouteRow | None, new: RouteRow | None) -> RouteChange:
        if old is None or new is None:
            return RouteChange(old, new, None, False, None)
        before, after = old.percentile(50), new.percentile(50)
        firsts = Change(old.first_call or before or 0, new.first_call or after or 0)
        latency = firsts if before is None or after is None else Change(before, after)
        calls = Change(
            self.old.calls_by_route[old.name] / old.requests, self.new.calls_by_route[new.name] / new.requests
        )
        return RouteChange(
            old, new, latency, None in (before, after), calls if self.counts_calls and all(calls) else None
        )

    @cached_property
    def routes(self) -> list[RouteChange]:
        """By what the change would add up to over the old run's requests. Those of one side only come last."""
        old, new = ({row.name: row for row in side.analysis.routes} for side in self.sides)
        rows = [self._route(old.get(name), new.get(name)) for name in sorted(old | new) if self.labelled]
        if self.in_bytes and self.has_functions:  # a run that was killed has saved no bytes
            held = {name: Change(*(side.own_by_route[name] for side in self.sides)) for name in old | new}
            rows = [row._replace(held=held[row.route.name]) for row in rows]
            return sorted(rows, key=lambda row: -abs(held[row.route.name].difference))
        return sorted(rows, key=lambda row: -abs(row.latency.difference) * row.requests.old if row.latency else 1)

    def _warnings(self) -> Iterator[str]:
        old, new = self.old.profile, self.new.profile
        if old.mode != new.mode:
            yield (
                f"The modes differ ({old.mode} and {new.mode}). Each slows the program and counts calls in its own "
                "way, which shows here as change. Record both runs with one command."
            )
        if {old.corrected, new.corrected} == {True, False}:
            raw, corrected = ("old", "new") if new.corrected else ("new", "old")
            yield (
                f"The {raw} run's times are raw and the {corrected} run's are corrected for tracing, so code with many "
                f"small calls looks slower in the {raw} one. Call counts do compare. Record the {raw} run again, "
                f"or the {corrected} one with --raw."
            )
        if len({heap.small_objects for heap in (*old.heaps, *new.heaps)}) > 1:
            yield "Only one run has --small-objects, which moves bytes between functions. Record both in one way."
        if self.clock and not self.labelled:
            yield f"A pstats file does not state its clock. This takes it to be {self.clock} time."
        if self.in_bytes and not self.same_traffic:
            yield "The traffic differs, and bytes are totals: what grows with each request shows here as change."
        elif not (self.same_traffic or self.per_request) and self.has_functions and self.labelled:
            yield (
                "The traffic differs, and the runs have no route's work in common, so the function figures are "
                "totals of different work. Send both the same --tour or --replay."
            )
        for name, profile in (("old", old), ("new", new)):
            if not profile.calls:
                yield f"The {name} run has no function times, so only routes are compared."
            if profile.failed:
                yield f"The {name} run failed, and may have done only part of its work."
            yield from (f"In the {name} run: {note.text}" for note in profile.notes if note.topic in _GAPS)
        for row in self.routes:
            if row.old and row.new and row.old.errors * row.new.requests != row.new.errors * row.old.requests:
                yield (
                    f"{row.old.name} failed {row.old.errors:,} of {row.old.requests:,} times in the old run and "
                    f"{row.new.errors:,} of {row.new.requests:,} in the new, so it did different work."
                )

    @cached_property
    def warnings(self) -> list[str]:
        return list(self._warnings())
