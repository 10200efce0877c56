"""`hanging`: units that had been running for far longer than usual when the profile ended."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from tbprof.analysis import waits, words
from tbprof.analysis.budget.evidence import Evidence
from tbprof.analysis.budget.hangs import place_of
from tbprof.analysis.findings import wording
from tbprof.analysis.findings.finding import Finding
from tbprof.analysis.routes import RouteRow
from tbprof.analysis.thresholds import TIMES_THE_USUAL
from tbprof.model import Hang


def _usual(row: RouteRow | None) -> int:
    """0 unless most of its units have ended."""
    return row.usual if row and row.requests - row.unfinished > 1 + row.unfinished else 0


def _with_its_place(evidence: Evidence, finding: Finding, hang: Hang) -> Finding:
    place = place_of(evidence.profile, hang)
    if place is None:
        return finding._replace(detail="its stack could not be read")
    functions = [function for function, _ in hang.stack]
    (function, line), inside = hang.stack[place], functions[:place:-1]
    kind = waits.waits_on(inside or [function])
    detail = f"{f'waiting on {kind} ' if kind else ''}in {wording.name(function)}"
    detail += f", in {inside[0].short_name}" if inside else ""
    callers = [wording.name(caller) for caller in functions[:place] if evidence.is_users(caller)]
    finding = finding._replace(detail=detail, function=function, line=line, stack=tuple(functions[: place + 1]))
    stack = [{"function": function.name, "file": function.file, "line": line} for function, line in hang.stack]
    return finding.with_remarks(f"via {' > '.join(callers)}" if callers else "").with_figures(stack=stack)


def _finding(evidence: Evidence, hangs: Sequence[Hang]) -> Finding:
    hang, units = min(hangs, key=lambda hang: hang.start), sum(hang.units for hang in hangs)
    row, age = evidence.rows.get(hang.label.route), hang.seen - hang.start
    noun, tense = row.noun if row else "request", "have" if units > 1 else "has"
    tense = tense if evidence.profile.live and not evidence.profile.window else "had"
    headline = f"{words.count(units, noun)} {tense} not ended after {'up to ' * (units > 1)}{words.time(age)}"
    headline += f", against a median of {words.time(_usual(row))}" if _usual(row) else ""
    finding = Finding("hanging", hang.label.route, age, headline, "", moment=(hang.start, age), gain=age)
    return _with_its_place(evidence, finding.with_figures(units=units, longest_seconds=age), hang)


def stand_out(evidence: Evidence) -> list[Hang]:
    """Where every unit takes seconds, one that has run for as long is not hanging."""
    hangs = evidence.profile.hangs
    return [h for h in hangs if h.seen - h.start >= TIMES_THE_USUAL * _usual(evidence.rows.get(h.label.route))]


def detect(evidence: Evidence) -> Iterator[Finding]:
    """One for each route, the oldest first."""
    by_route = defaultdict(list)
    for hang in sorted(stand_out(evidence), key=lambda hang: hang.start):
        by_route[hang.label.route].append(hang)
    return (_finding(evidence, hangs) for hangs in by_route.values())
