"""Books the encoding and sending of answers that are large, or that go out in tiny chunks."""

from collections import defaultdict

from tbprof import model
from tbprof.analysis import blame, steps
from tbprof.analysis.budget.entry import Body
from tbprof.analysis.budget.ledger import Ledger, Ledgers
from tbprof.analysis.paths import Piece, total
from tbprof.analysis.routes import RouteRow
from tbprof.analysis.thresholds import LARGE, LARGE_BODY, MOST, SEVERAL, TINY_CHUNK
from tbprof.model import Answer

DELIVERING = (steps.ENCODING, steps.COMPRESSING, steps.SENDING)


def has_tiny_chunks(body: Body) -> bool:
    return body.chunks > 1 and body.size < TINY_CHUNK * body.chunks


def _body(row: RouteRow, answers: list[Answer]) -> Body:
    """The recording tells of each answer that was large or had many chunks. An older one has only their sum."""
    if sum(answer.size for answer in answers) < MOST * row.size or not answers:
        return Body(row.size // row.requests, 0, None)
    middle = sorted(answers, key=lambda answer: answer.size)[len(answers) // 2]
    return Body(middle.size, middle.chunks, middle.compressed)


def _delivery(ledger: Ledger, body: Body) -> list[Piece]:
    """Of tiny chunks, all that libraries do. Of a large body, what they do by their names, and never a peer's wait."""
    paths = ledger.evidence.paths

    def delivers(above: bool, path: int) -> bool:
        function = paths.nodes.function(path)
        return not paths.is_user_code(function) and (above or steps.doing(function) in DELIVERING)

    is_delivery, tiny = paths.inherited(delivers, False), has_tiny_chunks(body)

    def counts(piece: Piece) -> bool:
        if paths.user_trails[piece.path]:
            return piece.waits_on is None and is_delivery(piece.path)
        return (tiny and not paths.is_importing(piece.path)) or is_delivery(piece.path)

    return list(filter(counts, ledger.scope.pieces))


def book(ledgers: Ledgers) -> None:
    evidence, answers = ledgers.evidence, defaultdict(list)
    for answer in evidence.profile.answers:
        answers[answer.route].append(answer)
    for row in evidence.routes:
        body = _body(row, answers[row.name])
        if row.is_stream or not (body.size >= LARGE_BODY or has_tiny_chunks(body)):
            continue
        ledger = ledgers[model.REQUESTS, row.name]
        pieces = _delivery(ledger, body)
        if entry := ledger.owner(pieces):
            entry.body = body
        # A body of many megabytes is slow on any real network, however quickly it left this machine.
        elif total(ledger.left(pieces)) >= LARGE * ledger.scope.whole or body.size >= SEVERAL * LARGE_BODY:
            parts = ledger.take(pieces)
            ledger.book(parts, blame.main_cause(evidence.paths, parts)).body = body
