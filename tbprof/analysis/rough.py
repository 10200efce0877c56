"""Whether much of a profile is code of small calls, whose times are estimates."""

from collections.abc import Sequence

from tbprof.analysis.functions import FunctionRow
from tbprof.model import TRACING, Profile

_LEAST_SHARE = 0.25
_LEAST_TIME = 10_000_000
_ROUGHEST = 3  # times as long as the work. Tracing an ordinary program takes about as long as its work does


def roughest(profile: Profile, rows: Sequence[FunctionRow], busy: int) -> list[FunctionRow]:
    """The functions that were nearly all tracing, longest first, if they have enough of `busy` to change a ranking.

    The user's own are all that is named where there are any, as those are what a reader would change.
    """
    rough = [row for row in rows if row.rough and row.cost.own[TRACING] > _ROUGHEST * row.tottime]
    if sum(row.tottime for row in rough) < max(_LEAST_SHARE * busy, _LEAST_TIME):
        return []
    users = [row for row in rough if profile.is_user_code(row.function)]
    return sorted(users or rough, key=lambda row: -row.tottime)
