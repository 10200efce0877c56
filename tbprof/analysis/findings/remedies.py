"""Advice for the steps of libraries whose remedy is known, and what a remedy would make of a route's latency."""

import re

from tbprof.analysis import blame, steps, waits, words
from tbprof.analysis.budget.entry import Entry
from tbprof.analysis.budget.evidence import Evidence
from tbprof.analysis.findings import wording
from tbprof.analysis.findings.finding import Finding
from tbprof.analysis.routes import RouteRow
from tbprof.model import Function

# By the step's file and name.
_FOR_STEPS = {
    r"streamlit/runtime/caching/hashing\.py:.*": "Pass a small key, and start the large argument's name with _",
    r"fastapi/encoders\.py:jsonable_encoder": "Return a JSONResponse, which skips jsonable_encoder",
    r"~:.*load_verify_locations.*": "Make the client once, and keep it",
}
_UNSEEN_WAIT = "Python reports no call here, so it is a lock taken by `with`, or compiled code."


def for_own_time(evidence: Evidence, entry: Entry, finding: Finding, step: steps.Step | None) -> Finding:
    assert entry.blamed is not None
    cause = entry.blamed
    if blame.main_wait(cause.pieces) is not None:
        if peer := wording.peer_of(evidence, cause.pieces):
            return finding._replace(advice=peer.advice)
        node = evidence.paths.nodes[max(cause.pieces, key=lambda piece: piece.time).path]
        is_unseen = node.function == cause.function and not node.own["awaiting"]
        return finding.with_remarks(_UNSEEN_WAIT * (is_unseen and blame.main_wait(cause.pieces) == waits.UNKNOWN))
    for pattern, advice in _FOR_STEPS.items() if step else ():
        if step and re.fullmatch(pattern, f"{step.function.file}:{step.function.name}"):
            return finding._replace(advice=advice, gain=round(finding.gain * min(step.time / max(cause.time, 1), 1)))
    return finding


def for_collections(function: Function | None) -> str:
    """`function` sets them off."""
    if function and function.file.startswith("streamlit/") and function.name.endswith("_on_script_finished"):
        return "Streamlit collects after each rerun, unless runner.postScriptGC is false."
    return "gc.freeze() after loading keeps long-lived data out of collections."


def with_outlook(finding: Finding, row: RouteRow | None, gain: int, usual_total: int) -> Finding:
    """Ends advice that is not yet a sentence with the latency to expect. `gain` is the part that is this route's."""
    if not finding.advice or finding.advice.endswith("."):
        return finding
    if row is None or row.is_stream or finding.kind == "blocked-loop" or usual_total <= gain:
        return finding._replace(advice=finding.advice + ".")
    after = round(row.usual * (1 - gain / usual_total))
    outlook = f"{'p50' if row.requests > 1 else 'it'} would be about {words.time(after)}"
    return finding._replace(advice=f"{finding.advice}: {outlook}.").with_figures(p50_after_seconds=after)
