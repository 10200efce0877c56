"""The format that pstats, snakeviz and gprof2dot read."""

import marshal
from typing import Any

from tbprof.analysis.functions import edge_costs, function_costs
from tbprof.errors import UserError
from tbprof.model import NANOSECONDS, Cost, Function, Profile


def _key(function: Function) -> tuple[str, int, str]:
    return (function.path, function.line, function.name)


def to_pstats(profile: Profile, measure: str) -> bytes:
    if not profile.counts_calls or not profile.calls:
        raise UserError("pstats needs call counts, and this profile has none. `tbprof wall`, `cpu` and `both` count.")

    def times(cost: Cost) -> tuple[float, float]:
        return cost.own[measure] / NANOSECONDS, cost.total[measure] / NANOSECONDS

    table: dict[tuple[str, int, str], Any] = {
        _key(function): (cost.primitive, cost.calls, *times(cost), {})
        for function, cost in function_costs(profile.calls).items()
    }
    for (caller, callee), cost in edge_costs(profile.edges).items():
        # A filter can leave a caller out, and readers expect each caller to have a row.
        if _key(caller) in table and _key(callee) in table:
            # Here the total comes before the primitive count, the other way round from a function's row.
            table[_key(callee)][4][_key(caller)] = (cost.calls, cost.primitive, *times(cost))
    return marshal.dumps(table, 4)
