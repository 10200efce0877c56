"""`gil`: how long a route waited for the GIL, and who held it."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

from tbprof import model
from tbprof.analysis import blame, words
from tbprof.analysis.findings import interference, wording
from tbprof.analysis.findings.evidence import MILLISECONDS, NOTICEABLE, Evidence
from tbprof.analysis.findings.finding import Finding
from tbprof.analysis.paths import Paths, Piece
from tbprof.analysis.routes import RouteRow
from tbprof.model import Label, Unit

_TURN = 5 * MILLISECONDS  # how long CPython lets a thread wait before it asks for the GIL
_HEAVY_UNIT = 10 * _TURN
_SHARE = 0.25


class _Holder(NamedTuple):
    """A route on any of its threads, or one role's threads outside units. Its workers count together."""

    activity: str
    route: str
    thread: str

    @classmethod
    def of(cls, label: Label) -> "_Holder":
        return cls(label.activity, label.route, "" if label.route else label.thread)


class _Work(NamedTuple):
    pieces: list[Piece]
    on_cpu: float
    hogs: bool


class _Waits:
    """Of one route's units."""

    def __init__(self, unit: Unit) -> None:
        self.worst, self.longest = unit, 0
        self.time = self.units = 0

    def add(self, unit: Unit, time: int) -> None:
        self.time += time
        self.units += time >= _TURN / 2
        if time > self.longest:
            self.worst, self.longest = unit, time


def _work(paths: Paths, heavy: Counter[str], serving: set[str], holder: _Holder) -> _Work:
    """Light requests and the server's own threads take turns in any threaded server. A hog keeps the GIL busy."""
    nodes = paths.under(lambda label: _Holder.of(label) == holder)
    pieces = [piece for piece in paths.pieces_of(nodes) if piece.waits_on is None]
    cpu = sum(piece.time - piece.unexplained for piece in pieces)
    if holder.route:
        hogs = heavy[holder.route] >= max(cpu / 2, NOTICEABLE)
    elif holder.thread in serving and holder.activity == model.BACKGROUND:
        pieces = [piece for piece in pieces if paths.user_trails[piece.path]] or pieces
        hogs = sum(p.time - p.unexplained for p in pieces if paths.user_trails[p.path]) >= max(cpu / 2, NOTICEABLE)
    else:
        # Compiled code can run on a thread that tbprof never sees.
        hogs = cpu >= NOTICEABLE or not nodes
    return _Work(pieces, interference.share_on_cpu(paths, nodes), hogs)


def _matters(row: RouteRow, waits: _Waits, holders: list[tuple[_Work, _Holder, int]], sure: int) -> bool:
    whole = sum(time for *_, time in holders)
    hogs = [(work, time) for work, holder, time in holders if work.hogs and holder.route != row.name]
    hogged = waits.time * sum(time for _, time in hogs) / whole
    if hogged >= max(NOTICEABLE, _SHARE * row.waited, _TURN * row.requests):
        return True
    # A holder that loses its core keeps the GIL meanwhile, which is the machine's doing.
    at_worst = waits.longest * sum(time * work.on_cpu for work, time in hogs) / whole
    if waits.longest >= max(sure, _SHARE * waits.worst.waited) and at_worst >= _HEAVY_UNIT:
        return True
    queued = waits.time * sum(time * work.on_cpu for work, _, time in holders) / whole
    return waits.time >= _SHARE * row.waited and queued >= NOTICEABLE * row.requests


def _who(holder: _Holder, row: RouteRow) -> str:
    if holder.route:
        return f"its other {row.noun}s" if holder.route == row.name else holder.route
    return f"thread {holder.thread}" + {model.LOADING: " (the loader)", model.INIT: " (start-up)"}.get(
        holder.activity, ""
    )


def _finding(paths: Paths, row: RouteRow, waits: _Waits, holders: Counter[_Holder], work: _Work) -> Finding:
    (holder, held), *others = holders.most_common(2)
    cause = blame.main_cause(paths, work.pieces)
    detail = f"held by {_who(holder, row)}"
    if held < 0.85 * holders.total():
        detail = f"{words.share(held, holders.total())} {detail}"
    if cause:
        detail += f", which works in {wording.name(cause.function)}"
    remarks = []
    if row.requests > 1:
        remarks.append(
            f"{waits.units:,} of {words.count(row.requests, row.noun)} waited, up to {words.time(waits.longest)}"
        )
    if others and others[0][1] >= _SHARE * holders.total():
        remarks.append(f"{words.share(others[0][1], holders.total())} held by {_who(others[0][0], row)}")
    finding = Finding(
        "gil",
        row.name,
        waits.time,
        f"{words.time(waits.time)} waiting for the GIL, {words.share(waits.time, row.waited)} of its time",
        detail,
        ("; ".join(remarks),) if remarks else (),
        unit=waits.worst,
        moment=(waits.worst.start, waits.worst.duration),
    )
    return wording.at(finding, cause)


def detect(evidence: Evidence) -> Iterator[Finding]:
    rows = {row.name: row for row in evidence.routes if row.split and row.split.gil >= NOTICEABLE}
    if not rows or not evidence.knows_waits:
        return
    paths, collections = interference.whole_paths(evidence), interference.collections(evidence)
    waits: dict[str, _Waits] = {}
    for unit in evidence.profile.units:
        if unit.route in rows and unit.split and unit.split.gil and not unit.stream:
            time = unit.split.gil - interference.paused_by_others(unit, collections)
            (waits.get(unit.route) or waits.setdefault(unit.route, _Waits(unit))).add(unit, time)
    heavy: Counter[str] = Counter()
    serving = {"main"}
    for unit in evidence.whole.units:
        serving.add(unit.thread)
        if unit.split and (time := unit.split.work - unit.split.gc) >= _HEAVY_UNIT:
            heavy[unit.route] += time
    work_of = cache(partial(_work, paths, heavy, serving))
    by_route: dict[str, Counter[_Holder]] = defaultdict(Counter)
    for wait in evidence.profile.gil_waits:
        by_route[wait.waiter.route][_Holder.of(wait.holder)] += wait.time
    sure = interference.shortest_sure_wait(evidence)

    for route, waited in waits.items():
        row, holders = rows[route], by_route[route]
        if holders.total() and _matters(
            row, waited, [(work_of(one), one, time) for one, time in holders.items()], sure
        ):
            yield _finding(paths, row, waited, holders, work_of(holders.most_common(1)[0][0]))
