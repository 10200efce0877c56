"""`wait`: what was waited for, and who asked."""

from collections.abc import Iterator

from tbprof.analysis import words
from tbprof.analysis.findings import wording
from tbprof.analysis.findings.evidence import Evidence, Scope
from tbprof.analysis.findings.finding import Finding


def detect_in(evidence: Evidence, scope: Scope) -> Iterator[Finding]:
    for cause in evidence.causes(scope, [piece for piece in scope.pieces if piece.waits_on is not None]):
        peer = wording.peer_of(evidence, cause.pieces)
        finding = Finding(
            "wait",
            scope.route,
            round(cause.time * scope.weight),
            wording.totals(evidence, scope),
            f"{words.share(cause.time, scope.whole)} {wording.doing(evidence, cause)}",
            (*wording.via(evidence, cause, scope.whole), *([peer.advice] if peer else [])),
            activity=scope.activity,
        )
        yield wording.at(finding, cause)
