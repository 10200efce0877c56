"""Runs the detectors, and ranks what they find by the time that people waited for it."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from tbprof import model
from tbprof.analysis.findings import hot, memory, wait
from tbprof.analysis.findings.evidence import NOTICEABLE, Evidence, Scope
from tbprof.analysis.findings.finding import Finding

# Each looks for one fault. `hot` and `wait` are apart, as they say where the time goes in a healthy program too.
DETECTORS: tuple[Callable[[Evidence], Iterable[Finding]], ...] = (memory.detect,)

_ROUTES_EXPLAINED = 30
_SMALLEST_SHARE = 0.01
_DWARFS = 5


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
        explained[_subject(fault)] += fault.time
    return [finding for finding in general if 2 * explained[_subject(finding)] < finding.time]


def _outside_units(evidence: Evidence) -> list[Finding]:
    activities = {label.activity for label in evidence.paths.by_label} - {model.REQUESTS, model.IMPORTS}
    scopes = [evidence.of_activity(activity) for activity in sorted(activities)]
    scopes += [evidence.of_route(row) for row in evidence.routes if row.is_stream][:_ROUTES_EXPLAINED]
    return _ranked(_where_time_goes(evidence, scopes))


def diagnose(evidence: Evidence) -> Diagnosis:
    if evidence.whole.holdings:
        return Diagnosis(memory.in_holdings(evidence), [])
    routes = [row for row in evidence.routes if not row.is_stream]
    waited = sum(row.waited for row in routes)
    faults = [finding for detect in DETECTORS for finding in detect(evidence)]
    general = _where_time_goes(evidence, map(evidence.of_route, routes[:_ROUTES_EXPLAINED]))

    outside = _outside_units(evidence)
    users = [finding for finding in outside if finding.function and evidence.paths.is_user_code(finding.function)]
    if routes:
        # Under a framework that tbprof does not know, the units that it sees are trifles and the work is elsewhere.
        trifles = all(row.waited < NOTICEABLE * row.requests for row in routes)
        general += [f for f in users if trifles and f.time > _DWARFS * waited + NOTICEABLE and f.activity != model.INIT]
    else:
        general += users or outside
    general = _unexplained(general, faults)
    floor = _SMALLEST_SHARE * max((finding.time for finding in general + faults), default=0)
    findings = _ranked([*faults, *(finding for finding in general if finding.time >= min(floor, NOTICEABLE))])
    return Diagnosis(findings, [finding for finding in users if finding not in findings])
