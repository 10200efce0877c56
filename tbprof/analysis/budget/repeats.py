"""Tells many short waits, one after another, from one long one."""

from tbprof.analysis import blame
from tbprof.analysis.budget.entry import Repeats
from tbprof.analysis.budget.evidence import Evidence, Scope
from tbprof.analysis.thresholds import LARGE, MOST, SEVERAL


def of(evidence: Evidence, scope: Scope, cause: blame.Cause) -> Repeats | None:
    paths = evidence.paths
    if scope.row is None or blame.main_wait(cause.pieces) is None or not paths.is_user_code(cause.function):
        return None
    # Waits that were open side by side were each given only a part of their length.
    if sum(paths.nodes.details(piece.path).overlap for piece in cause.pieces) > LARGE * cause.time:
        return None
    times = evidence.calls_between(cause.function, cause.step, scope) if cause.step else 0
    if times < SEVERAL * scope.row.requests:
        return None
    heaviest = max(cause.pieces, key=lambda piece: piece.time)
    trail = paths.user_trails[heaviest.path]
    callers = reversed(trail[: trail.index(cause.function) + 1])
    caller = next((f for f in callers if evidence.calls_of(f, scope) <= MOST * times), None)
    if caller is None:
        return None
    inside = [piece for piece in cause.pieces if caller in paths.user_trails[piece.path]]
    return Repeats(times, caller, blame.line_in(paths, caller, inside))
