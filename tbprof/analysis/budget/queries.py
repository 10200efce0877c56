"""Books the statements that are repeated or slow, each on the line that asks."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache, cached_property

from tbprof import model
from tbprof.analysis import blame, waits
from tbprof.analysis.budget.entry import QUERY, Statements
from tbprof.analysis.budget.ledger import Ledger, Ledgers
from tbprof.analysis.paths import Paths, Piece, is_template_engine, total
from tbprof.analysis.queries import summed
from tbprof.analysis.thresholds import LARGE, LONG_STEP, MANY, MOST, NOTICEABLE, ORM_WORK, SEVERAL, SMALL, TURN
from tbprof.model import TEMPLATE_LINE, Function, Query

Name = tuple[str, str, int]  # a function's path and name, and its line if it is a line of a template

_ASKS_FOR_DATA = re.compile(
    r"\(*(select|with|insert|update|delete|replace|merge|from|call|exec|\w+\(\?\))", re.IGNORECASE
)
_PLACEHOLDERS = ("(other statements)", "(a statement that")  # these stand for several
_LAYER_FILES = re.compile(r"(django/db|sqlalchemy|sqlite3|aiosqlite|psycopg\w*|asyncpg|duckdb|peewee|pandas/io/sql)\b")
_DRIVER_METHODS = re.compile(r"\b_?(sqlite3|duckdb|psycopg2)\b")
# One statement for all the rows would make as many objects of them.
_ROW_BUILDERS = ("Model.from_db", "_instance_processor.<locals>._instance")


def _name(function: Function) -> Name:
    return function.path, function.name, function.line * (function.name == TEMPLATE_LINE)


@cache
def _is_a_layer(function: Function) -> bool:
    return bool(_DRIVER_METHODS.search(function.name) if function.is_builtin else _LAYER_FILES.match(function.file))


def _is_repeated(query: Query) -> bool:
    if query.batches >= MOST * query.times or not _ASKS_FOR_DATA.match(query.statement):
        return False
    # Without the slowest, which may have been a cold cache or a busy machine.
    is_felt = query.times >= SEVERAL * query.units and query.time - query.slowest >= LONG_STEP * query.units
    return query.most >= MANY or is_felt


def _by_asker(paths: Paths, pieces: Sequence[Piece], askers: set[Name]) -> dict[Name | None, list[Piece]]:
    """By the nearest asker on their stacks. None has the pieces of a pool's thread, whose stacks show no asker."""

    @cache
    def asker_at(key: int) -> Name | None:
        name = _name(paths.nodes.keys[key][1])
        return name if name in askers else None

    def nearer(above: Name | None, path: int) -> Name | None:
        name = asker_at(paths.nodes.key_of[path])
        # The agent names a library's function only where none of the user's loose files is above it.
        return above if name is None or (above and "-packages/" in name[0] and "-packages/" not in above[0]) else name

    nearest = paths.inherited(nearer, None)
    found: dict[Name | None, list[Piece]] = defaultdict(list)
    for piece in pieces:
        found[nearest(piece.path)].append(piece)
    return found


class _Route:
    def __init__(self, ledger: Ledger, queries: Sequence[Query]) -> None:
        self._ledger, self._scope, self._paths = ledger, ledger.scope, ledger.evidence.paths
        self._queries = queries
        self._is_under_a_database = self._paths.inherited(
            lambda above, path: above or waits.is_embedded_database(self._paths.nodes.function(path)), False
        )

    def _in_driver(self, pieces: Sequence[Piece]) -> list[Piece]:
        """A Python function that the database calls, as SQLite can, is part of the statement."""
        return [p for p in pieces if p.waits_on == waits.DATABASE or self._is_under_a_database(p.path)]

    @cached_property
    def _pieces(self) -> dict[Name | None, list[Piece]]:
        return _by_asker(self._paths, self._scope.pieces, {_name(query.asker) for query in self._queries})

    @cached_property
    def _with_a_core(self) -> float:
        """A statement's own clock runs on while its thread has no core."""
        driver = self._in_driver(self._scope.pieces)
        return total(driver) / (total(driver) + sum(piece.core for piece in driver)) if driver else 1

    def _take_from_driver(self, group: Sequence[Query]) -> list[Piece]:
        own = [piece for name in dict.fromkeys(_name(query.asker) for query in group) for piece in self._pieces[name]]
        owed, taken = sum(query.time for query in group) * self._with_a_core, list[Piece]()
        # A compiled driver that the profile hook does not see looks like its caller's own time.
        for pieces in (self._in_driver(own), self._in_driver(self._pieces[None]), own):
            if (missing := owed - total(taken)) > SMALL * owed:
                taken += self._ledger.take(pieces, missing)
        return taken

    def _around_the_driver(self, asker: Name, times: int) -> list[Piece]:
        """The work of the ORM, and of any library above it that runs once for each statement."""
        paths, evidence = self._paths, self._ledger.evidence
        pieces = [piece for piece in self._pieces[asker] if piece.waits_on != waits.DATABASE]
        tops = set()
        for piece in self._pieces[asker]:
            top = None
            for path in paths.upwards(piece.path) if piece.waits_on == waits.DATABASE else ():
                function = paths.nodes.function(path)
                if _name(function) == asker or is_template_engine(function):
                    break
                if evidence.calls_of(function, self._scope) >= MOST * times:
                    top = path
            tops.add(top)

        def is_inside(above: bool, path: int) -> bool:
            function = paths.nodes.function(path)
            if _name(function) == asker:
                return False
            return path in tops or _is_a_layer(function) or (above and not paths.is_user_code(function))

        inside = paths.inherited(is_inside, False)
        builds = paths.inherited(lambda above, path: above or paths.nodes.function(path).name in _ROW_BUILDERS, False)
        return [piece for piece in pieces if inside(piece.path) and not builds(piece.path)]

    def _blamed(self, query: Query, parts: list[Piece]) -> blame.Cause | None:
        if not query.asker.name:
            return None
        name, paths = _name(query.asker), self._paths
        if seen := self._pieces[name]:
            # The agent cannot tell an installed application from a library, so it names the nearest of either.
            if not paths.is_user_code(query.asker) and (
                users := blame.causes(paths, seen, MOST * total(seen), libraries=False)
            ):
                return users[0]._replace(time=total(parts), pieces=parts, callee=None)
            stack = paths.stack(max(seen, key=lambda piece: piece.time).path)
            if function := next((f for f in reversed(stack) if _name(f) == name), None):
                return blame.cause_in(paths, function, seen)._replace(
                    time=total(parts), pieces=parts, line=query.asker.line, callee=None
                )
        return blame.Cause(query.asker, total(parts), parts, query.asker.line, None, None, [], ())

    def _book(self, group: list[Query], parts: list[Piece], *, repeated: bool) -> None:
        entry = self._ledger.own(self._ledger.book(parts, self._blamed(group[0], parts), QUERY), parts)
        entry.statements = Statements(group, repeated)

    def _book_repeated(self, asker: Name, group: list[Query]) -> None:
        times = sum(query.times for query in group)
        of_asker = sum(query.times for query in self._queries if _name(query.asker) == asker)
        around = self._around_the_driver(asker, max(query.times for query in group))
        overhead = min(total(around) * times / of_asker, ORM_WORK * times)
        if overhead + sum(query.time for query in group) >= SMALL * self._scope.whole:
            self._book(group, self._ledger.take(around, overhead) + self._take_from_driver(group), repeated=True)

    def _is_slow(self, group: Sequence[Query]) -> bool:
        time = sum(query.time for query in group) * self._with_a_core
        return time >= max(LARGE * self._scope.whole, min(TURN * sum(query.times for query in group), NOTICEABLE), 1)

    def book(self) -> None:
        repeated: dict[Name, list[Query]] = defaultdict(list)
        others: dict[object, list[Query]] = defaultdict(list)
        for query in self._queries:
            if _is_repeated(query):
                repeated[_name(query.asker)].append(query)
            else:
                others[query if self._is_slow([query]) else _name(query.asker)].append(query)
        for group in filter(self._is_slow, others.values()):
            self._book(group, self._take_from_driver(group), repeated=False)
        for asker, group in repeated.items():
            self._book_repeated(asker, group)


def book(ledgers: Ledgers) -> None:
    evidence = ledgers.evidence
    by_route: dict[str, list[Query]] = defaultdict(list)
    for query in summed(evidence.profile.queries):
        if query.times and not query.statement.startswith(_PLACEHOLDERS):
            by_route[query.label.route].append(query)
    for route, queries in by_route.items():
        if (row := evidence.rows.get(route)) and not row.is_stream:
            _Route(ledgers[model.REQUESTS, route], queries).book()
