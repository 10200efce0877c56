"""`gc`: the collector's pauses, apart from the function that happened to allocate."""

from array import array
from collections import Counter
from collections.abc import Iterator, Sequence

from tbprof.analysis import blame, words
from tbprof.analysis.findings import interference, wording
from tbprof.analysis.findings.evidence import MILLISECONDS, NOTICEABLE, Evidence
from tbprof.analysis.findings.finding import Finding
from tbprof.analysis.paths import Paths, Piece
from tbprof.analysis.routes import RouteRow
from tbprof.model import Event, Label, Unit

# Any program's full collection takes some tens of milliseconds, once it has imported a few large libraries.
_LONG_PAUSE = 50 * MILLISECONDS
_SHARE = 0.2
_STEADY_COST = 10 * MILLISECONDS


class _Pauses:
    """Of one route's units."""

    def __init__(self, unit: Unit) -> None:
        self.worst, self.most = unit, 0
        self.time = self.by_others = 0
        self.long = array("q")  # each unit's, where that is long and a large part of it

    def add(self, unit: Unit, own: int, by_others: int) -> None:
        time = own + by_others
        self.time += time
        self.by_others += by_others
        if time >= max(_LONG_PAUSE, _SHARE * unit.waited):
            self.long.append(time)
        if time > self.most:
            self.worst, self.most = unit, time


def _collections(paths: Paths, nodes: Sequence[int]) -> list[Piece]:
    """By the stack that set each off, with the part of it that the thread spent without a core."""
    pieces = []
    for path in nodes:
        own = paths.nodes[path].own
        if time := own["gc"]:
            running = max(own["wall"] - own["gil"] - own["awaiting"], time)
            pieces.append(Piece(path, time, None, round(time * (1 - min(own["cpu"] / running, 1)))))
    return pieces


def _matters(row: RouteRow, paused: _Pauses, on_cpu: float) -> bool:
    if paused.time >= _SHARE * row.waited and paused.time * on_cpu >= max(NOTICEABLE, _STEADY_COST * row.requests):
        return True
    return sum(time for time in paused.long if time * on_cpu >= _LONG_PAUSE) * on_cpu >= NOTICEABLE


def _of_the_collector(paths: Paths, row: RouteRow) -> Sequence[int]:
    """The stacks of the work whose collections can explain most of this route's waits for the GIL."""
    held: Counter[Label] = Counter()
    for wait in paths.profile.gil_waits:
        if wait.waiter.route == row.name:
            held[wait.holder] += wait.time

    def explains(label: Label) -> int:
        return min(held[label], sum(paths.nodes[path].own["gc"] for path in paths.by_label.get(label, ())))

    return paths.by_label.get(max(held, key=explains), []) if held else []


def _finding(paths: Paths, row: RouteRow, paused: _Pauses, longest: Event | None) -> Finding | None:
    time, by_others = paused.time, 2 * paused.by_others > paused.time
    nodes = _of_the_collector(paths, row) if by_others else paths.under(lambda label: label.route == row.name)
    pieces = _collections(paths, nodes)
    on_cpu = 1 - sum(piece.unexplained for piece in pieces) / max(sum(piece.time for piece in pieces), 1)
    if not _matters(row, paused, on_cpu):
        return None
    cause = blame.main_cause(paths, pieces)
    detail = f"up to {words.time(paused.most)} in one {row.noun}"
    if cause:
        detail += f", set off by allocations in {wording.name(cause.function)}" + " on another thread" * by_others
    remarks = []
    if longest and longest.duration * on_cpu >= _LONG_PAUSE:
        remarks.append(
            f"The longest freed {words.count(int(longest.value), 'object')}. "
            "gc.freeze() after loading keeps long-lived data out of collections."
        )
    finding = Finding(
        "gc",
        row.name,
        time,
        f"{words.time(time)} paused by the garbage collector, {words.share(time, row.waited)} of its time",
        detail,
        tuple(remarks),
        unit=paused.worst,
        moment=(longest.start, longest.duration) if longest else None,
    )
    return wording.at(finding, cause)


def detect(evidence: Evidence) -> Iterator[Finding]:
    rows = {row.name: row for row in evidence.routes if row.split and row.split.gc + row.split.gil >= NOTICEABLE}
    if not rows or not evidence.knows_waits:
        return
    paths, collections = interference.whole_paths(evidence), interference.collections(evidence)
    routes: dict[str, _Pauses] = {}
    for unit in evidence.profile.units:
        if unit.route in rows and unit.split and unit.split.gc + unit.split.gil and not unit.stream:
            paused = routes.get(unit.route) or routes.setdefault(unit.route, _Pauses(unit))
            paused.add(unit, unit.split.gc, interference.paused_by_others(unit, collections))
    for route, paused in routes.items():
        longest = max(collections.during(paused.worst), key=lambda pause: pause.duration, default=None)
        if paused.time >= NOTICEABLE and (finding := _finding(paths, rows[route], paused, longest)):
            yield finding
