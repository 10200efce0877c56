"""Database statements by route and by the line that asks, and what each cost with the layers above the driver."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

from tbprof.analysis.paths import Paths, Piece
from tbprof.model import Function, Query

TEMPLATE = "<template>"  # the name of an asker that is a line of a Django template

_LAYER_FILES = re.compile(r"(django/db|sqlalchemy|sqlite3|aiosqlite|psycopg\w*|asyncpg|duckdb|pandas/io/sql)\b")
_DRIVER_METHODS = re.compile(r"\b_?(sqlite3|duckdb|psycopg2)\b")
# An ORM takes 0.1 to 0.5 ms to build a statement and read its result. What it takes beyond this goes to many rows.
_MOST_OVERHEAD = 1_000_000
_COLUMNS = re.compile(r"^SELECT (DISTINCT )?(?:(?!\bSELECT\b).){24,}? FROM ", re.IGNORECASE)
_QUOTES = re.compile(r'["`](\w+)["`]')
_QUALIFIERS = re.compile(r"\b\w+\.(?=\w)")

Name = tuple[str, str]  # a function's path and name


class Asked(NamedTuple):
    query: Query
    cost: int  # its own time, and its part of the time in the database layers
    function: Function  # the asker as the profile's rows have it, if they do
    stack: tuple[Function, ...]  # the costliest way to that function
    pieces: list[Piece]  # in the database layers, for all of that function's statements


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


@cache
def _is_a_layer(function: Function) -> bool:
    return bool(_DRIVER_METHODS.search(function.name) if function.is_builtin else _LAYER_FILES.match(function.file))


def _pieces_by_asker(paths: Paths, pieces: Sequence[Piece], askers: set[Name]) -> dict[Name | None, list[Piece]]:
    """The time in database layers, by the nearest asker that it was spent for. None has that of unseen askers."""
    in_templates = any(name == TEMPLATE for _, name in askers)
    # For each node: its asker, and whether a layer has been called since the last of the user's functions.
    known: dict[int, tuple[Name | None, bool]] = {}
    found: dict[Name | None, list[Piece]] = defaultdict(list)
    for piece in pieces:
        climbed: list[int] = []
        state: tuple[Name | None, bool] = (None, False)
        for path in paths.upwards(piece.path):
            if path in known:
                state = known[path]
                break
            climbed.append(path)
        for path in reversed(climbed):
            function = paths.nodes[path].function
            if (function.path, function.name) in askers:
                state = (function.path, function.name), False
            elif in_templates and function.name == "Node.render_annotated":
                state = None, False
            else:
                state = state[0], _is_a_layer(function) or (state[1] and not paths.is_user_code(function))
            known[path] = state
        if state[1]:
            found[state[0]].append(piece)
    return found


def _way_to(paths: Paths, pieces: Sequence[Piece], name: Name | None) -> tuple[Function, ...]:
    stack = paths.stack(max(pieces, key=lambda piece: piece.time).path) if pieces else ()
    ends = [place for place, function in enumerate(stack, 1) if (function.path, function.name) == name]
    return stack[: ends[-1]] if ends else ()


class Costs(NamedTuple):
    groups: list[list[Asked]]  # the statements that share pieces, the costliest of each group first
    unasked: list[Piece]  # in database layers, with no asker on their stacks: a worker's part of any statement


def with_costs(paths: Paths, pieces: Sequence[Piece], queries: Sequence[Query]) -> Costs:
    """For the statements and the pieces of one route."""
    by_asker = _pieces_by_asker(paths, pieces, {(query.asker.path, query.asker.name) for query in queries})
    groups: dict[Name | None, list[Query]] = defaultdict(list)
    for query in queries:
        name = (query.asker.path, query.asker.name)
        groups[name if name in by_asker else None].append(query)
    costs = Costs([], by_asker.get(None, []))
    for asker, group in groups.items():
        own = by_asker.get(asker, [])
        overhead = sum(piece.time for piece in own) - sum(query.time for query in group)
        each = min(max(overhead, 0) // max(sum(query.times for query in group), 1), _MOST_OVERHEAD)
        stack = _way_to(paths, own, asker)
        asked = [Asked(q, q.time + each * q.times, stack[-1] if stack else q.asker, stack, own) for q in group]
        costs.groups.append(sorted(asked, key=lambda one: (-one.cost, one.query.statement)))
    return costs
