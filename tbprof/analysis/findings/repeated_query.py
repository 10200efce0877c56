"""`repeated-query`: a statement that runs once for each row. One that is slow by itself is a `wait`."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from tbprof.analysis import words
from tbprof.analysis.findings import wording
from tbprof.analysis.findings.evidence import MILLISECONDS, NOTICEABLE, Evidence, Scope
from tbprof.analysis.findings.finding import Finding
from tbprof.analysis.queries import TEMPLATE, Asked, brief, summed, with_costs
from tbprof.analysis.routes import RouteRow
from tbprof.model import Query

# No page has this many fixed parts that ask alike, so the count follows the data. The machine's load cannot change it.
_MANY = 20
# Fewer may be a fixed set of tiles, which is a fault only if it is felt.
_SEVERAL, _FELT = 5, 50 * MILLISECONDS
_LEAST_SHARE = 0.05
_SLOW_SHARE, _SLOW = 0.2, 5 * MILLISECONDS
_OTHERS_NAMED = 2
_ASKS_FOR_DATA = re.compile(
    r"\(*(select|with|insert|update|delete|replace|merge|from|call|exec|\w+\(\?\))", re.IGNORECASE
)
_PLACEHOLDERS = ("(other statements)", "(a statement that")  # these stand for several
_WIDTH = 96


def _is_repeated(query: Query) -> bool:
    if 2 * query.batches >= query.times or not _ASKS_FOR_DATA.match(query.statement):
        return False
    # Without the slowest, which may have been a cold cache or a busy machine.
    return query.most >= _MANY or (
        query.times >= _SEVERAL * query.units and query.time - query.slowest >= _FELT * query.units
    )


def _how_often(query: Query, row: RouteRow) -> str:
    return f"{'up to ' * (query.times != query.most * query.units)}{query.most:,} times a {row.noun}"


def _asker(asked: Asked) -> str:
    if asked.function.name == TEMPLATE or not asked.function.path.endswith(".py"):
        return "a template" if asked.function.name else ""
    return wording.name(asked.function)


def _via(evidence: Evidence, asked: Asked) -> tuple[str, ...]:
    trail = evidence.paths.user_trails[max(asked.pieces, key=lambda piece: piece.time).path] if asked.stack else ()
    callers = trail[: trail.index(asked.function)] if asked.function in trail else ()
    return (f"via {' > '.join(map(wording.name, callers[-3:]))}",) if callers else ()


def _finding(kind: str, scope: Scope, asked: Asked, cost: int) -> Finding:
    named = bool(asked.function.name)
    # The layers' time is this finding's only if little of it went to other statements, or to many rows.
    explains = 2 * cost >= sum(piece.time for piece in asked.pieces)
    return Finding(
        kind,
        scope.route,
        min(round(cost * scope.weight), scope.row.waited if scope.row else cost),
        "",
        "",
        function=asked.function if named else None,
        line=asked.query.asker.line,
        stack=asked.stack,
        statement=asked.query.statement,
        paths=frozenset(piece.path for piece in asked.pieces if explains),
    )


def _repeated(evidence: Evidence, scope: Scope, row: RouteRow, group: Sequence[Asked]) -> Finding:
    first, *others = group
    finding = _finding("repeated-query", scope, first, sum(asked.cost for asked in group))
    origin = f", from {_asker(first)}" if _asker(first) else ""
    remarks = []
    for other in others[:_OTHERS_NAMED]:
        start = f"and {_how_often(other.query, row)}: "
        remarks.append(start + brief(other.query.statement, _WIDTH - len(start)))
    if rest := others[_OTHERS_NAMED:]:
        remarks.append(f"and {words.count(len(rest), 'more statement')} of this kind")
    beside_its_place = _WIDTH - len(f"{origin} {first.function.file}:{finding.line}")
    statement = brief(first.query.statement, max(beside_its_place, _WIDTH // 3))
    if statement.endswith("..."):  # the condition tells most, and is worth a second line
        statement = brief(first.query.statement, _WIDTH)
    return finding._replace(
        headline=f"the same query {_how_often(first.query, row)}, {words.time(finding.time)} in all",
        detail=statement + origin,
        remarks=(*remarks, *_via(evidence, first)),
    )


def _slow(evidence: Evidence, scope: Scope, row: RouteRow, asked: Asked) -> Finding:
    query = asked.query
    where = f" in {_asker(asked)}" if _asker(asked) else ""
    often = f", {_how_often(query, row)}" if query.most > 1 else ""
    return _finding("wait", scope, asked, query.time)._replace(
        headline=wording.totals(evidence, scope),
        detail=f"{words.share(query.time, scope.whole)} waiting on a database{where}{often}",
        remarks=(brief(query.statement, _WIDTH), *_via(evidence, asked)),
    )


def _in_route(evidence: Evidence, row: RouteRow, queries: Sequence[Query]) -> Iterator[Finding]:
    scope = evidence.of_route(row)
    repeated: dict[tuple[str, str], list[Asked]] = defaultdict(list)
    for asked in with_costs(evidence.paths, scope.pieces, queries):
        query = asked.query
        if _is_repeated(query):
            repeated[query.asker.path, query.asker.name].append(asked)
        elif query.time >= _SLOW_SHARE * scope.whole and query.time >= min(_SLOW * query.times, NOTICEABLE):
            yield _slow(evidence, scope, row, asked)
    for group in repeated.values():
        if sum(asked.cost for asked in group) >= _LEAST_SHARE * scope.whole:
            yield _repeated(evidence, scope, row, group)


def detect(evidence: Evidence) -> Iterator[Finding]:
    if not evidence.knows_waits:
        return
    by_route: dict[str, list[Query]] = defaultdict(list)
    for query in summed(evidence.profile.queries):
        if query.times and not query.statement.startswith(_PLACEHOLDERS):
            by_route[query.label.route].append(query)
    for route, queries in by_route.items():
        row = evidence.rows.get(route)
        if row and not row.is_stream and evidence.of_route(row).whole:
            yield from _in_route(evidence, row, queries)
