"""`repeated-query`: a statement that runs once for each row. One that is slow by itself is a `wait`."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from tbprof.analysis import words
from tbprof.analysis.blame import Cause, Way, is_wrapper
from tbprof.analysis.findings import wording
from tbprof.analysis.findings.evidence import MILLISECONDS, NOTICEABLE, Evidence, Scope
from tbprof.analysis.findings.finding import Finding
from tbprof.analysis.paths import Piece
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


def _via(evidence: Evidence, scope: Scope, asked: Asked) -> tuple[str, ...]:
    trail = evidence.paths.user_trails[max(asked.pieces, key=lambda piece: piece.time).path] if asked.stack else ()
    if asked.function not in trail:
        return ()
    way = Way(tuple(caller for caller in trail[: trail.index(asked.function)] if not is_wrapper(caller)), asked.cost)
    return wording.via(evidence, Cause(asked.function, asked.cost, asked.pieces, 0, None, [way], ()), scope.whole)


def _finding(kind: str, scope: Scope, asked: Asked, cost: int) -> Finding:
    return Finding(
        kind,
        scope.route,
        round(min(cost, scope.whole) * scope.weight),
        "",
        "",
        function=asked.function if asked.function.name else None,
        line=asked.query.asker.line,
        stack=asked.stack,
        statement=asked.query.statement,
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
        remarks=(*remarks, *_via(evidence, scope, first)),
    )


def _slow(evidence: Evidence, scope: Scope, row: RouteRow, group: Sequence[Asked]) -> Finding:
    first, time = group[0], sum(asked.query.time for asked in group)
    finding = _finding("wait", scope, first, time)
    detail = f"{words.time(finding.time)} ({words.share(time, scope.whole)}) waiting on a database"
    where = f" in {_asker(first)}" if _asker(first) else ""
    if len(group) > 1:
        detail += f": {len(group):,} statements, the costliest{where or ' below'}"
    else:
        detail += where + f", {_how_often(first.query, row)}" * (first.query.most > 1)
    remarks = (brief(first.query.statement, _WIDTH), *_via(evidence, scope, first))
    return finding._replace(headline=wording.totals(evidence, scope), detail=detail, remarks=remarks)


def _is_slow(group: Sequence[Asked], scope: Scope) -> bool:
    time, times = sum(asked.query.time for asked in group), sum(asked.query.times for asked in group)
    return bool(group) and time >= _SLOW_SHARE * scope.whole and time >= min(_SLOW * times, NOTICEABLE)


def _of_one_asker(evidence: Evidence, scope: Scope, row: RouteRow, statements: Sequence[Asked]) -> list[Finding]:
    """The statements are one function's, or of all those that the stacks do not show, such as a pool's clients."""
    repeated: dict[tuple[str, str], list[Asked]] = defaultdict(list)
    slow, rest = [], []
    for asked in statements:
        if _is_repeated(asked.query):
            repeated[asked.query.asker.path, asked.query.asker.name].append(asked)
        elif _is_slow([asked], scope):
            slow.append([asked])
        else:
            rest.append(asked)
    costly = [group for group in repeated.values() if sum(one.cost for one in group) >= _LEAST_SHARE * scope.whole]
    findings = [_repeated(evidence, scope, row, group) for group in costly]
    findings += [_slow(evidence, scope, row, group) for group in (*slow, rest) if _is_slow(group, scope)]
    return _explaining(findings, statements[0].pieces, scope)


def _explaining(findings: list[Finding], pieces: Sequence[Piece], scope: Scope) -> list[Finding]:
    """The pieces are theirs only if little of that time went to other statements, or to building many objects."""
    if 2 * sum(finding.time for finding in findings) < scope.weight * sum(piece.time for piece in pieces):
        return findings
    return [finding._replace(paths=finding.paths | {piece.path for piece in pieces}) for finding in findings]


def detect(evidence: Evidence) -> Iterator[Finding]:
    if not evidence.knows_waits:
        return
    by_route: dict[str, list[Query]] = defaultdict(list)
    for query in summed(evidence.profile.queries):
        if query.times and not query.statement.startswith(_PLACEHOLDERS):
            by_route[query.label.route].append(query)
    for route, queries in by_route.items():
        row = evidence.rows.get(route)
        if row and not row.is_stream and (scope := evidence.of_route(row)).whole:
            groups, unasked = with_costs(evidence.paths, scope.pieces, queries)
            findings = [finding for group in groups for finding in _of_one_asker(evidence, scope, row, group)]
            yield from _explaining(findings, unasked, scope)
