"""Words the entries of database statements: `repeated-query`, or a `wait` that shows its statement."""

from tbprof.analysis import words
from tbprof.analysis.budget.entry import Entry, Statements
from tbprof.analysis.budget.evidence import Evidence
from tbprof.analysis.findings import wording
from tbprof.analysis.findings.finding import Finding
from tbprof.analysis.queries import brief
from tbprof.analysis.routes import RouteRow
from tbprof.model import Query

_WIDTH = 96


def _how_often(query: Query, row: RouteRow) -> str:
    return f"{'up to ' * (query.times != query.most * query.units)}{query.most:,} times a {row.noun}"


def _repeated(finding: Finding, entry: Entry, row: RouteRow, queries: list[Query], asker: str) -> Finding:
    first, *others = queries
    origin, remarks = f", from {asker}" * bool(asker), []
    if others:
        start = f"and {_how_often(others[0], row)}: "
        end = f" (and {len(others) - 1} more)" * (len(others) > 1)
        remarks.append(start + brief(others[0].statement, _WIDTH - len(start + end)) + end)
    beside_its_place = _WIDTH - len(f"{origin} {first.asker.file}:{finding.line}")
    statement = brief(first.statement, max(beside_its_place, _WIDTH // 3))
    if statement.endswith("..."):  # the condition tells most, and is worth a second line
        statement = brief(first.statement, _WIDTH)
    spared = 1 - sum(query.units for query in queries) / sum(query.times for query in queries)
    reads = first.statement.lstrip("(")[:4].lower() in ("sele", "with", "from")
    return finding._replace(
        kind="repeated-query",
        headline=f"the same query {_how_often(first, row)}, {words.time(entry.time)} in all",
        detail=statement + origin,
        remarks=tuple(remarks),
        gain=round((entry.time + entry.no_core) * spared),
        advice="Fetch the rows in one query, before the loop" if reads else "Write all the rows in one statement",
    )


def _slow(finding: Finding, entry: Entry, row: RouteRow, queries: list[Query], asker: str) -> Finding:
    detail, where = f"{wording.stake(entry)} waiting on a database", f" in {asker}" * bool(asker)
    if len(queries) > 1:
        detail += f": {len(queries):,} statements, the costliest{where or ' below'}"
    else:
        detail += where + f", {_how_often(queries[0], row)}" * (queries[0].most > 1)
    return finding._replace(detail=detail, remarks=(brief(queries[0].statement, _WIDTH),))


def described(evidence: Evidence, finding: Finding, entry: Entry, row: RouteRow, statements: Statements) -> Finding:
    queries, cause = statements.queries, entry.blamed
    words_for = _repeated if statements.repeated else _slow
    finding = words_for(finding, entry, row, queries, wording.name(cause.function) if cause else "")
    finding = finding._replace(statement=queries[0].statement, step=None, figures=()).with_figures(
        statements=len(queries),
        calls=sum(query.times for query in queries),
        calls_per_unit=queries[0].most,
        database_seconds=min(sum(query.time for query in queries), entry.time),
    )
    return finding.with_remarks(wording.via(evidence, cause, entry.scope.whole) if cause else "")
