"""Draws up the budget. Each step takes its time out of a route's ledger, so no later one can claim it again."""

from collections import defaultdict
from collections.abc import Iterator

from tbprof import model
from tbprof.analysis import blame
from tbprof.analysis.budget import bodies, interpreter, queries, queues, repeats, stalls, uneven
from tbprof.analysis.budget.entry import NO_CORE, PROFILER, WAIT, WORK, Entry
from tbprof.analysis.budget.evidence import Evidence
from tbprof.analysis.budget.ledger import Ledger, Ledgers
from tbprof.analysis.paths import Paths, Piece, total
from tbprof.analysis.thresholds import LARGE, MOST, ROUTES_EXAMINED, SMALL


def _by_cause(pieces: list[Piece]) -> Iterator[tuple[str, list[Piece]]]:
    """Work, and each kind of wait."""
    kinds: dict[str | None, list[Piece]] = defaultdict(list)
    for piece in pieces:
        kinds[piece.waits_on].append(piece)
    return ((WORK if kind is None else WAIT, its) for kind, its in kinds.items())


def _causes(paths: Paths, pieces: list[Piece], least: float, *, in_units: bool) -> list[blame.Cause]:
    """Nobody can change a library's line, so its work for a unit is told once, where most of it comes together."""
    found = blame.causes(paths, pieces, least, libraries=False)
    rest = [piece for piece in pieces if not paths.user_trails[piece.path]]
    return found + blame.causes(paths, rest, max(least, MOST * total(rest) * in_units))


def _book_functions(ledger: Ledger) -> None:
    """An entry for each function that has a large share of what is left."""
    evidence, scope, paths = ledger.evidence, ledger.scope, ledger.evidence.paths
    left, whole = list(_by_cause(ledger.left())), scope.whole - scope.no_core / (scope.weight or 1)
    # A single unit, such as a block or a cell, has the whole screen to itself.
    is_alone = scope.row and scope.row.kind != model.HTTP and len(evidence.whole.profile.units) == 1
    least = LARGE * whole * (MOST if is_alone else 1)
    found = [cause for _, pieces in left for cause in _causes(paths, pieces, least, in_units=bool(scope.row))]
    found = [part for cause in found for part in blame.by_line(paths, cause, least)]
    named = [*found, *(entry.blamed for entry in ledger.entries if entry.blamed)]
    mostly_queued = scope.row and evidence.knows_waits and 2 * scope.row.queued > scope.row.total
    if not mostly_queued and not any(paths.is_user_code(cause.function) for cause in named):
        # The user can change only their own code, so its costliest part is named even where it is smaller.
        smaller = [cause for _, its in left for cause in blame.causes(paths, its, SMALL * whole, libraries=False)]
        found += sorted(smaller, key=lambda cause: -cause.time)[:1]
    for cause in found:
        ledger.mark_taken(cause.pieces)
        entry = ledger.book(cause.pieces, cause)
        entry.repeats = repeats.of(evidence, scope, cause)


def _book_the_rest(ledger: Ledger) -> None:
    scope = ledger.scope
    for cause, pieces in _by_cause(ledger.left()):
        ledger.entries.append(Entry(scope, cause, round(total(pieces) * scope.weight)))
    ledger.entries.append(Entry(scope, NO_CORE, scope.no_core))
    if scope.row and not scope.row.is_stream and ledger.evidence.knows_waits:
        ledger.entries.append(Entry(scope, PROFILER, scope.row.total - scope.row.waited))


def draw_up(evidence: Evidence) -> list[Entry]:
    """For the costliest routes, any other that has a fault, and each activity outside units."""
    if evidence.measure not in model.CLOCKS:
        return []
    ledgers = Ledgers(evidence)
    rows = [row for row in evidence.routes if not row.is_stream][:ROUTES_EXAMINED]
    rows += [row for row in evidence.routes if row.is_stream][:ROUTES_EXAMINED]
    activities = sorted({label.activity for label in evidence.paths.by_label} - {model.REQUESTS})
    examined = [ledgers[model.REQUESTS, row.name] for row in rows] + [ledgers[activity, ""] for activity in activities]
    if evidence.knows_waits:
        queries.book(ledgers)
        queues.book(ledgers, stalls.book(ledgers))
        interpreter.book(ledgers)
        uneven.book(ledgers)
    bodies.book(ledgers)
    for ledger in examined:
        _book_functions(ledger)
    for ledger in ledgers.values():
        _book_the_rest(ledger)
    return [entry for ledger in ledgers.values() for entry in ledger.entries if entry.time or entry.body]
