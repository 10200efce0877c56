"""Tells many short waits, one after another, from one long one."""

from collections import Counter

from tbprof.analysis import blame, waits
from tbprof.analysis.budget.entry import Repeats
from tbprof.analysis.budget.evidence import Evidence, Scope
from tbprof.analysis.paths import Trail, total
from tbprof.analysis.thresholds import MOST, NEARLY_ALL, SEVERAL


def _by_counted_calls(evidence: Evidence, scope: Scope, cause: blame.Cause, trail: Trail) -> Repeats | None:
    times = evidence.calls_between(cause.function, cause.step, scope) if cause.step else 0
    caller = next((f for f in reversed(trail) if times and evidence.calls_of(f, scope) <= MOST * times), None)
    if caller is None:
        return None
    inside = [piece for piece in cause.pieces if caller in evidence.paths.user_trails[piece.path]]
    return Repeats(times, caller, blame.line_in(evidence.paths, caller, inside), in_a_loop=False)


def _by_outbound_calls(evidence: Evidence, scope: Scope, cause: blame.Cause, trail: Trail) -> Repeats | None:
    """They are counted for the whole unit, so they say something only of a cause that has nearly all their time."""
    units = [one for one in evidence.profile.outbound if one.route == scope.route]
    on_http = total(piece for piece in scope.pieces if piece.waits_on == waits.HTTP)
    if not units or blame.main_wait(cause.pieces) != waits.HTTP or cause.time < NEARLY_ALL * on_http:
        return None
    (path, line), _ = Counter((one.path, one.line) for one in units).most_common(1)[0]
    around = [function for function in trail if function.path == path and function.line <= line]
    times = sum(one.calls for one in units)
    if not around:
        return Repeats(times, cause.function, cause.line, in_a_loop=False)
    return Repeats(times, max(around, key=lambda function: function.line), line, in_a_loop=True)


def of(evidence: Evidence, scope: Scope, cause: blame.Cause) -> Repeats | None:
    paths = evidence.paths
    if scope.row is None or blame.main_wait(cause.pieces) is None or not paths.is_user_code(cause.function):
        return None
    # Waits that were open side by side were given only a part of their length.
    if sum(paths.nodes.details(piece.path).overlap for piece in cause.pieces) > MOST * cause.time:
        return None
    trail = paths.user_trails[max(cause.pieces, key=lambda piece: piece.time).path]
    trail = trail[: trail.index(cause.function) + 1]
    counted, outbound = (way(evidence, scope, cause, trail) for way in (_by_counted_calls, _by_outbound_calls))
    found = outbound if outbound and (outbound.in_a_loop or not counted) else counted
    return found if found and found.times >= SEVERAL * scope.row.requests else None
