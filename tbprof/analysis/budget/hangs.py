"""Units that were still running at the end of a profile. Their time is in the stacks, but in no unit's latency."""

from collections.abc import Sequence

from tbprof.analysis.paths import Paths, Piece, is_inline, total
from tbprof.model import Function, Hang, Profile


def place_of(profile: Profile, hang: Hang) -> int | None:
    """In its stack: the user's innermost function, or else the innermost of all."""
    functions = [function for function, _ in hang.stack]
    users = (n for n, function in enumerate(functions) if profile.is_user_code(function) and not is_inline(function))
    return max(users, default=len(functions) - 1) if functions else None


def function_of(profile: Profile, hang: Hang) -> Function | None:
    place = place_of(profile, hang)
    return None if place is None else hang.stack[place][0]


def without_running(paths: Paths, route: str, pieces: Sequence[Piece], excess: int) -> tuple[list[Piece], int]:
    """Takes up to `excess` off the stacks that the route's units hang in. Also returns how much that was."""
    profile = paths.profile
    functions = {function_of(profile, hang) for hang in profile.hangs if hang.label.route == route} - {None}
    if not functions or excess <= 0:
        return list(pieces), 0
    hung = {piece.path for piece in pieces if not functions.isdisjoint(paths.stack(piece.path))}
    time = total([piece for piece in pieces if piece.path in hung])
    share = max(1 - excess / time, 0) if time else 1
    left = (piece.scaled(share) if piece.path in hung else piece for piece in pieces)
    return [piece for piece in left if piece.time > 0], min(excess, time)
