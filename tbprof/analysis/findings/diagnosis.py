"""Runs the detectors, and ranks what they find by the time that people waited for it."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from tbprof import model
from tbprof.analysis.findings import (
    blocked_loop,
    first_call,
    gc,
    gil,
    hot,
    memory,
    outlier,
    queue,
    repeated_query,
    wait,
)
from tbprof.analysis.findings.evidence import NOTICEABLE, Evidence, Scope
from tbprof.analysis.findings.finding import Finding

# Each looks for one fault. `hot` and `wait` are apart, as they say where the time goes in a healthy program too.
DETECTORS: tuple[Callable[[Evidence], Iterable[Finding]], ...] = (
    gil.detect,
    gc.detect,
    blocked_loop.detect,
    repeated_query.detect,
    outlier.detect,
    first_call.detect,
    memory.detect,
)

_ROUTES_EXPLAINED = 30
_SMALLEST_SHARE = 0.05
RIVALS = 5  # one finding rivals another that is at most this many times as costly
_MOST_IN_LIBRARIES = 2
_OF_ITS_OWN_ROUTE = ("hot", "wait", "outlier", "first-call")
_START_UP = (model.IMPORTS, model.INIT)


class Diagnosis(NamedTuple):
    findings: list[Finding]
    other_work: list[Finding]  # the user's costliest code that nobody is known to have waited for


def _ranked(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: (-finding.time, -finding.size, finding.route, finding.detail))


def _where_time_goes(evidence: Evidence, scopes: Iterable[Scope]) -> list[Finding]:
    if evidence.measure not in model.CLOCKS:
        return []
    return [finding for scope in scopes for kind in (hot, wait) for finding in kind.detect_in(evidence, scope)]


def _subject(finding: Finding) -> tuple[str, ...]:
    return (finding.route, *((finding.function.path, finding.function.name) if finding.function else ()))


def _unexplained(general: Iterable[Finding], faults: Sequence[Finding]) -> list[Finding]:
    """A fault that accounts for most of a function's time says it better, and one cause is one finding."""
    explained: Counter[tuple[str, ...]] = Counter()
    for fault in faults:
        explained[_subject(fault._replace(route=fault.holder or fault.route))] += fault.time
    return [finding for finding in general if 2 * explained[_subject(finding)] < finding.time]


def _outside_units(evidence: Evidence) -> list[Finding]:
    activities = {label.activity for label in evidence.paths.by_label} - {model.REQUESTS}
    scopes = [evidence.of_activity(activity) for activity in sorted(activities)]
    scopes += [evidence.of_route(row) for row in evidence.routes if row.is_stream][:_ROUTES_EXPLAINED]
    found = _where_time_goes(evidence, scopes)
    return _ranked(f for f in found if f.activity != model.IMPORTS or evidence.blames_user(f))


def _waited_for(evidence: Evidence, in_units: Sequence[Finding], outside: Sequence[Finding]) -> list[Finding]:
    """Of the work outside units, that which belongs in the ranking."""
    routes = [row for row in evidence.routes if not row.is_stream]
    users = list(filter(evidence.blames_user, outside))
    serving = [finding for finding in users if finding.activity not in _START_UP and finding.time >= NOTICEABLE]
    if not routes:
        return (serving if evidence.profile.served else []) or users or list(outside)
    # Under a framework that tbprof does not know, the units that it sees are trifles, or the framework's own.
    trifles = all(row.waited < NOTICEABLE * row.requests for row in routes)
    users_time = sum(finding.time for finding in in_units if evidence.blames_user(finding))
    return [
        finding for finding in serving if (trifles or users_time < NOTICEABLE) and finding.time > RIVALS * users_time
    ]


def _worth_a_place(evidence: Evidence, general: Sequence[Finding], faults: Sequence[Finding]) -> list[Finding]:
    """Neither crumbs, nor so much of a framework's own work that it crowds out the user's."""
    top = max((finding.time for finding in (*general, *faults)), default=0)
    found = _ranked([*faults, *(f for f in general if f.time >= min(_SMALLEST_SHARE * top, NOTICEABLE))])
    costliest = next(filter(evidence.blames_user, found), None)
    if costliest is None:
        return found
    in_libraries = [f for f in found if f.kind in _OF_ITS_OWN_ROUTE and not (evidence.blames_user(f) or f.statement)]
    best = _ranked({finding.route: finding for finding in reversed(in_libraries)}.values())
    rivals = [finding for finding in best if RIVALS * finding.time >= costliest.time]
    dwarfing = sum(finding.time > RIVALS * costliest.time for finding in rivals)
    dropped = set(in_libraries) - set(rivals[: max(dwarfing, _MOST_IN_LIBRARIES)])
    return [finding for finding in found if finding not in dropped]


def diagnose(evidence: Evidence) -> Diagnosis:
    if evidence.whole.holdings:
        return Diagnosis(memory.in_holdings(evidence), [])
    routes = [row for row in evidence.routes if not row.is_stream]
    faults = queue.with_queues(evidence, [finding for detect in DETECTORS for finding in detect(evidence)])
    explained = frozenset().union(*(fault.paths for fault in faults))
    scopes = map(evidence.of_route, routes[:_ROUTES_EXPLAINED])
    rest = (scope._replace(pieces=[p for p in scope.pieces if p.path not in explained]) for scope in scopes)
    in_units = _where_time_goes(evidence, rest)
    outside = _outside_units(evidence)
    general = in_units + _waited_for(evidence, in_units + faults, outside)
    general = _unexplained(general, [fault for fault in faults if fault.holder or not fault.paths])
    findings = _worth_a_place(evidence, general, faults)
    others = [finding for finding in outside if evidence.blames_user(finding) and finding not in findings]
    if not any(map(evidence.blames_user, findings + others)):
        others = _ranked(filter(evidence.blames_user, in_units))[:1]
    return Diagnosis(findings, others)
