"""One route's entries, and the part of its stacks' time that none of them has taken yet."""

from collections import Counter
from collections.abc import Iterable, Sequence

from tbprof.analysis import blame
from tbprof.analysis.budget.entry import WAIT, WORK, Entry
from tbprof.analysis.budget.evidence import Evidence, Scope
from tbprof.analysis.paths import Piece, total
from tbprof.analysis.thresholds import MOST


def _key(piece: Piece) -> int:
    return 2 * piece.path + (piece.waits_on is not None)


class Ledger:
    """Pieces given to it are the scope's own, whole. Those that it returns may be parts of them."""

    def __init__(self, evidence: Evidence, scope: Scope) -> None:
        self.evidence, self.scope = evidence, scope
        self.entries: list[Entry] = []
        self._taken: dict[int, int] = {}
        self._owners: dict[int, Entry] = {}

    def left(self, pieces: Iterable[Piece] | None = None) -> list[Piece]:
        pieces = self.scope.pieces if pieces is None else pieces
        if not (taken := self._taken):
            return list(pieces)
        rest = (p.scaled(1 - taken[_key(p)] / p.time) if _key(p) in taken else p for p in pieces)
        return [piece for piece in rest if piece.time > 0]

    def take(self, pieces: Iterable[Piece], most: float | None = None) -> list[Piece]:
        """What is left of these pieces, or an equal share of each if that is more than `most`."""
        found = self.left(pieces)
        if most is not None and most < (time := total(found)):
            found = [part for piece in found if (part := piece.scaled(most / time)).time > 0]
        self.mark_taken(found)
        return found

    def mark_taken(self, parts: Iterable[Piece]) -> None:
        for part in parts:
            self._taken[_key(part)] = self._taken.get(_key(part), 0) + part.time

    def book(self, parts: Sequence[Piece], blamed: blame.Cause | None, cause: str = "") -> Entry:
        """An entry for parts that were taken."""
        cause = cause or (WORK if blame.main_wait(parts) is None else WAIT)
        weight = self.scope.weight
        entry = Entry(self.scope, cause, round(total(parts) * weight), blamed)
        entry.no_core = round(sum(part.core for part in parts) * weight)
        self.entries.append(entry)
        return entry

    def own(self, entry: Entry, parts: Iterable[Piece]) -> Entry:
        """Whatever is later found about these stacks describes this entry, and makes no new one."""
        self._owners.update((_key(part), entry) for part in parts)
        return entry

    def owner(self, pieces: Sequence[Piece]) -> Entry | None:
        times: Counter[Entry] = Counter()
        for piece in pieces if self._owners else ():
            if entry := self._owners.get(_key(piece)):
                times[entry] += piece.time
        return next((entry for entry, time in times.most_common(1) if time >= MOST * total(pieces)), None)


class Ledgers(dict[tuple[str, str], Ledger]):
    """By activity and route. Each is opened when it is first asked for."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence

    def __missing__(self, key: tuple[str, str]) -> Ledger:
        evidence, (activity, route) = self.evidence, key
        scope = evidence.of_route(evidence.rows[route]) if route else evidence.of_activity(activity)
        return self.setdefault(key, Ledger(evidence, scope))
