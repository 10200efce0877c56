"""`gc`: the collector's pauses, apart from the function that happened to allocate."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from tbprof import model
from tbprof.analysis import blame, words
from tbprof.analysis.findings import interference, wording
from tbprof.analysis.findings.evidence import MILLISECONDS, NOTICEABLE, Evidence
from tbprof.analysis.findings.finding import Finding
from tbprof.analysis.paths import Paths, Piece
from tbprof.analysis.routes import RouteRow
from tbprof.model import Event, Unit

# Any program's full collection takes some tens of milliseconds, once it has imported a few large libraries.
_LONG_PAUSE = 50 * MILLISECONDS
_SHARE = 0.2
_STEADY_COST = 10 * MILLISECONDS


class _Paused(NamedTuple):
    unit: Unit
    time: int
    by_others: int


def _collections(paths: Paths, nodes: list[int]) -> list[Piece]:
    """By the stack that set each off, with the part of it that the thread spent without a core."""
    pieces = []
    for path in nodes:
        own = paths.nodes[path].own
        if time := own["gc"]:
            running = max(own["wall"] - own["gil"] - own["awaiting"], time)
            pieces.append(Piece(path, time, None, round(time * (1 - min(own["cpu"] / running, 1)))))
    return pieces


def _matters(row: RouteRow, paused: list[_Paused], on_cpu: float) -> bool:
    time = sum(one.time for one in paused)
    if time >= _SHARE * row.waited and time * on_cpu >= max(NOTICEABLE, _STEADY_COST * row.requests):
        return True
    long = [one for one in paused if one.time * on_cpu >= _LONG_PAUSE and one.time >= _SHARE * one.unit.waited]
    return sum(one.time for one in long) * on_cpu >= NOTICEABLE


def _finding(paths: Paths, row: RouteRow, paused: list[_Paused], pauses: list[Event]) -> Finding | None:
    time = sum(one.time for one in paused)
    by_others = 2 * sum(one.by_others for one in paused) > time
    processes = {one.unit.process for one in paused}
    nodes = paths.under(lambda label: label.process in processes and (by_others or label.route == row.name))
    if by_others:
        # Start-up collects too, and stops no unit.
        nodes = [path for path in nodes if paths.nodes[path].label.activity not in (model.IMPORTS, model.INIT)]
    pieces = _collections(paths, nodes)
    on_cpu = 1 - sum(piece.unexplained for piece in pieces) / max(sum(piece.time for piece in pieces), 1)
    if not _matters(row, paused, on_cpu):
        return None
    cause, worst = blame.main_cause(paths, pieces), max(paused, key=lambda one: one.time)
    longest = max(pauses, key=lambda pause: pause.duration, default=None)
    detail = f"up to {words.time(worst.time)} in one {row.noun}"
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
        unit=worst.unit,
        moment=(longest.start, longest.duration) if longest else None,
    )
    return wording.at(finding, cause)


def detect(evidence: Evidence) -> Iterator[Finding]:
    rows = {row.name: row for row in evidence.routes if row.split and row.split.gc + row.split.gil >= NOTICEABLE}
    if not rows or not evidence.knows_waits:
        return
    paths, collections = interference.whole_paths(evidence), interference.collections(evidence)
    paused: dict[str, list[_Paused]] = defaultdict(list)
    for unit in evidence.profile.units:
        if unit.route in rows and unit.split and not unit.stream:
            by_others = interference.paused_by_others(unit, collections)
            if time := unit.split.gc + by_others:
                paused[unit.route].append(_Paused(unit, time, by_others))
    for route, units in paused.items():
        if sum(one.time for one in units) >= NOTICEABLE:
            pauses = list({pause: None for one in units for pause in collections.during(one.unit)})
            if finding := _finding(paths, rows[route], units, pauses):
                yield finding
