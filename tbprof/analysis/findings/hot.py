"""`hot`: the function that does the work."""

from collections.abc import Iterator

from tbprof.analysis import words
from tbprof.analysis.findings import wording
from tbprof.analysis.findings.evidence import Evidence, Scope
from tbprof.analysis.findings.finding import Finding


def detect_in(evidence: Evidence, scope: Scope) -> Iterator[Finding]:
    for cause in evidence.causes(scope, [piece for piece in scope.pieces if piece.waits_on is None]):
        calls = evidence.calls_of(cause.function, scope)
        detail = f"{wording.stake(cause, scope)} in {wording.name(cause.function)}"
        if calls > (scope.row.requests if scope.row else 1):
            detail += f", {words.count(calls, 'call')}"
        finding = Finding(
            "hot",
            scope.route,
            round(cause.time * scope.weight),
            wording.totals(evidence, scope),
            detail + wording.mostly(evidence, cause),
            wording.via(evidence, cause, scope.whole),
            activity=scope.activity,
        )
        yield wording.at(finding, cause)
