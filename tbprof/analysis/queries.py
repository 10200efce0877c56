"""Database statements, by route and by the line that asks."""

import re
from collections.abc import Iterable

from tbprof.model import Function, Query

_COLUMNS = re.compile(r"^SELECT (DISTINCT )?(?:(?!\bSELECT\b).){24,}? FROM ", re.IGNORECASE)
_QUOTES = re.compile(r'["`](\w+)["`]')
_QUALIFIERS = re.compile(r"\b\w+\.(?=\w)")


def summed(queries: Iterable[Query]) -> list[Query]:
    """Over processes and runs. The costliest first."""
    sums: dict[tuple[str, str, Function], Query] = {}
    for query in queries:
        key = (query.label.route, query.statement, query.asker)
        sums[key] = sums[key].plus(query) if key in sums else query
    return sorted(sums.values(), key=lambda query: (-query.time, query.statement))


def brief(statement: str, width: int) -> str:
    """Shortened to fit, by leaving out first what tells least: the columns, and then their tables' names."""
    statement = _QUOTES.sub(r"\1", statement)
    for pattern, shorter in ((_COLUMNS, r"SELECT \1... FROM "), (_QUALIFIERS, "")):
        if len(statement) > width:
            statement = pattern.sub(shorter, statement)
    return statement if len(statement) <= width else statement[: width - 3] + "..."
