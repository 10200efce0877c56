"""`gil`: how long a route waited for the GIL, and who held it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from typing import NamedTuple

from tbprof import model
from tbprof.analysis import blame, words
from tbprof.analysis.findings import interference, wording
from tbprof.analysis.findings.evidence import MILLISECONDS, NOTICEABLE, Evidence
from tbprof.analysis.findings.finding import Finding
from tbprof.analysis.findings.scheduler import scheduler_of
from tbprof.analysis.paths import Paths, Piece
from tbprof.analysis.routes import RouteRow
from tbprof.model import Label, Unit

_TURN = 5 * MILLISECONDS  # how long CPython lets a thread wait before it asks for the GIL
_HEAVY_UNIT = 10 * _TURN
_SHARE = 0.25
_SECOND = 1000 * MILLISECONDS
_MOST_APART = 2  # routes that get a finding each for one holder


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

    def __init__(self, row: RouteRow, unit: Unit, holders: Counter[_Holder]) -> None:
        self.row, self.holders = row, holders
        self.worst, self.longest = unit, 0
        self.time = self.units = 0
        self.by_second: Counter[int] = Counter()  # of the units that it slowed markedly

    def add(self, unit: Unit, time: int) -> None:
        self.time += time
        self.units += time >= _TURN / 2
        if time >= _SHARE * unit.waited:
            self.by_second[unit.start // _SECOND] += time
        if time > self.longest:
            self.worst, self.longest = unit, time

    def share_of(self, holder: _Holder) -> float:
        return self.holders[holder] / self.holders.total()


def _work(paths: Paths, heavy: Counter[str], serving: set[str], holder: _Holder) -> _Work:
    """Light requests and the server's own threads take turns in any threaded server. A hog keeps the GIL busy."""
    nodes = paths.under(lambda label: _Holder.of(label) == holder)
    pieces = [piece for piece in paths.pieces_of(nodes) if piece.waits_on is None]
    cpu = sum(piece.time - piece.unexplained for piece in pieces)
    if holder.route:
        hogs = heavy[holder.route] >= max(cpu / 2, NOTICEABLE)
    elif holder.thread in serving and holder.activity == model.BACKGROUND:
        # The user's code that the program's body called only started the server.
        tasks = [p for p in pieces if (trail := paths.user_trails[p.path]) and trail[0].name != "<module>"]
        hogs = sum(piece.time - piece.unexplained for piece in tasks) >= max(cpu / 2, NOTICEABLE)
        pieces = tasks if hogs else []
    else:
        # Compiled code can run on a thread that tbprof never sees.
        hogs = cpu >= NOTICEABLE or not nodes
    return _Work(pieces, interference.share_on_cpu(paths, nodes), hogs)


def _matters(waits: _Waits, work_of: Callable[[_Holder], _Work], sure: int) -> bool:
    row = waits.row
    hogs = [holder for holder in waits.holders if work_of(holder).hogs and holder.route != row.name]
    # A thread that hogs does so whoever asks, so less evidence will do than for two requests that met.
    least = NOTICEABLE if any(holder.route for holder in hogs) else _HEAVY_UNIT
    if waits.time * sum(map(waits.share_of, hogs)) >= max(least, _SHARE * row.waited, _TURN * row.requests):
        return True

    def earned(holders: Iterable[_Holder]) -> float:
        """A holder that loses its core keeps the GIL meanwhile, which is the machine's doing."""
        return sum(waits.share_of(holder) * work_of(holder).on_cpu for holder in holders)

    if waits.longest >= max(sure, _SHARE * waits.worst.waited) and waits.longest * earned(hogs) >= _HEAVY_UNIT:
        return True
    return waits.time >= _SHARE * row.waited and waits.time * earned(waits.holders) >= NOTICEABLE * row.requests


def _has_bad_second(holder: _Holder, work: _Work, routes: list[_Waits]) -> bool:
    """Whether a hog slowed all that came for a while, though no route by much: a page that opens during a load."""
    seconds: Counter[int] = Counter()
    for waits in routes:
        if holder.route != waits.row.name:
            seconds.update({second: round(time * waits.share_of(holder)) for second, time in waits.by_second.items()})
    # A loader works flat out, so it would have done the same on an idle machine.
    earned = 1 if holder.activity == model.LOADING else work.on_cpu
    return work.hogs and max(seconds.values(), default=0) * earned >= 2 * NOTICEABLE


def _who(holder: _Holder, row: RouteRow) -> str:
    if holder.route:
        return f"its other {row.noun}s" if holder.route == row.name else holder.route
    during = {model.LOADING: " (the loader)", model.INIT: " (start-up)"}.get(holder.activity, "")
    return f"thread {holder.thread}{during}"


def _finding(paths: Paths, routes: list[_Waits], holder: _Holder, work: _Work) -> Finding:
    """On the route that waited most, for all of these."""
    main, worst = max(routes, key=lambda waits: waits.time), max(routes, key=lambda waits: waits.longest)
    time, requests = sum(waits.time for waits in routes), sum(waits.row.requests for waits in routes)
    holders = sum((waits.holders for waits in routes), Counter[_Holder]())
    whole, held = holders.total(), holders.pop(holder)
    cause = blame.main_cause(paths, work.pieces)
    detail = f"{words.share(held, whole)} " * (held < 0.85 * whole) + f"held by {_who(holder, main.row)}"
    if cause:
        detail += f", which works in {wording.name(cause.function)}"
    remarks = []
    if len(routes) > 1:
        headline = f"{words.time(time)} waiting for the GIL, with {words.count(len(routes) - 1, 'more route')}"
        remarks.append(f"{words.time(main.time)} on this route")
    else:
        headline = f"{words.time(time)} waiting for the GIL, {words.share(time, main.row.waited)} of its time"
    if requests > 1:
        waited = f"{sum(waits.units for waits in routes):,} of {words.count(requests, main.row.noun)} waited"
        remarks.append(f"{waited}, up to {words.time(worst.longest)}")
    for other, held in holders.most_common(1):
        remarks += [f"{words.share(held, whole)} held by {_who(other, main.row)}"] * (held >= _SHARE * whole)
    finding = Finding(
        "gil",
        main.row.name,
        time,
        headline,
        detail,
        ("; ".join(remarks),) if remarks else (),
        unit=main.worst,
        moment=(worst.worst.start, worst.worst.duration),
    )
    return wording.at(finding, cause)


def _waits_by_route(evidence: Evidence) -> Iterable[_Waits]:
    holders: dict[str, Counter[_Holder]] = defaultdict(Counter)
    for wait in evidence.profile.gil_waits:
        holders[wait.waiter.route][_Holder.of(wait.holder)] += wait.time
    collections, routes = interference.collections(evidence), dict[str, _Waits]()
    for unit in evidence.profile.units:
        if unit.split and unit.split.gil and not unit.stream:
            if unit.route not in routes:
                routes[unit.route] = _Waits(evidence.rows[unit.route], unit, holders[unit.route])
            routes[unit.route].add(unit, unit.split.gil - interference.paused_by_others(unit, collections))
    return [waits for waits in routes.values() if waits.time >= _TURN and waits.holders.total()]


def detect(evidence: Evidence) -> Iterator[Finding]:
    if not evidence.knows_waits or sum(row.split.gil for row in evidence.routes if row.split) < _HEAVY_UNIT:
        return
    heavy: Counter[str] = Counter()
    serving = {"main"}
    for unit in evidence.whole.units:
        serving.add(unit.thread)
        if unit.split and (time := unit.split.work - unit.split.gc) >= _HEAVY_UNIT:
            heavy[unit.route] += time
    paths, sure = interference.whole_paths(evidence), scheduler_of(evidence).sure_wait
    work_of = cache(partial(_work, paths, heavy, serving))
    by_holder: dict[_Holder, list[_Waits]] = defaultdict(list)
    for waits in _waits_by_route(evidence):
        by_holder[waits.holders.most_common(1)[0][0]].append(waits)
    for holder, routes in by_holder.items():
        work, slowed = work_of(holder), [waits for waits in routes if _matters(waits, work_of, sure)]
        most = 2 * sum(waits.time for waits in slowed) > sum(waits.time for waits in routes)
        if most and len(slowed) <= _MOST_APART:
            yield from (_finding(paths, [waits], holder, work) for waits in slowed)
        elif slowed or _has_bad_second(holder, work, routes):
            # One cause is one finding, and not a screenful.
            yield _finding(paths, routes, holder, work)
