"""`wait`: what was waited for, and who asked."""

from collections.abc import Iterator

from tbprof.analysis import waits
from tbprof.analysis.blame import Cause, main_wait
from tbprof.analysis.findings import wording
from tbprof.analysis.findings.evidence import Evidence, Scope
from tbprof.analysis.findings.finding import Finding


def _advice(evidence: Evidence, cause: Cause) -> tuple[str, ...]:
    if peer := wording.peer_of(evidence, cause.pieces):
        return (peer.advice,)
    node = evidence.paths.nodes[max(cause.pieces, key=lambda piece: piece.time).path]
    if main_wait(cause.pieces) == waits.UNKNOWN and node.function == cause.function and not node.own["awaiting"]:
        return ("Python reports no call here, so it is a lock taken by `with`, or compiled code.",)
    return ()


def detect_in(evidence: Evidence, scope: Scope) -> Iterator[Finding]:
    for cause in evidence.causes(scope, [piece for piece in scope.pieces if piece.waits_on is not None]):
        finding = Finding(
            "wait",
            scope.route,
            round(cause.time * scope.weight),
            wording.totals(evidence, scope),
            f"{wording.stake(cause, scope)} {wording.doing(evidence, cause)}",
            (*wording.via(evidence, cause, scope.whole), *_advice(evidence, cause)),
            activity=scope.activity,
        )
        yield wording.at(finding, cause)
