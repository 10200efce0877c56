"""`blocked-loop`: the call that held an event loop, for how long, and who was held up."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from tbprof.analysis import blame, words
from tbprof.analysis.findings import interference, stalls, wording
from tbprof.analysis.findings.evidence import NOTICEABLE, Evidence
from tbprof.analysis.findings.finding import Finding
from tbprof.analysis.findings.stalls import Block
from tbprof.model import Stall

_SLIVER = 10  # a unit that was there for less than one such part of a stall was not held up by it
_MOST_VICTIMS = 2
_MOSTLY = 2 / 3


class _Victims(NamedTuple):
    """By route."""

    units: Counter[str]
    time: Counter[str]


def _victims(evidence: Evidence, blocks: list[Block]) -> dict[Stall, _Victims]:
    """For each stall on a loop that was serving, the other units in flight on it."""
    spans = interference.Spans(block.stall for block in blocks)
    found: dict[Stall, _Victims] = defaultdict(lambda: _Victims(Counter(), Counter()))
    serving: dict[tuple[int, int], tuple[int, int]] = {}
    for unit in evidence.whole.units:
        first, last = serving.get((unit.process, unit.thread_id), (unit.start, unit.start))
        serving[unit.process, unit.thread_id] = min(first, unit.start), max(last, unit.start + unit.duration)
        for stall in () if unit.stream else spans.during(unit):
            if stall.thread_id == unit.thread_id and _SLIVER * interference.overlap(unit, stall) > stall.duration:
                found[stall].units[unit.route] += 1
                found[stall].time[unit.route] += interference.overlap(unit, stall)
    victims = {}
    for stall, _ in blocks:
        first, last = serving.get((stall.process, stall.thread_id), (0, -1))
        if first <= stall.start + stall.duration // 2 <= last:
            own = evidence.paths.nodes[stall.path].label.route
            units, time = found[stall]
            victims[stall] = _Victims(units - Counter([own]), time - Counter({own: time[own]}))
    return victims


def _held_up(victims: Counter[str]) -> str:
    if not victims:
        return "Whatever arrives meanwhile has to wait."
    named = [f"{route} ({words.count(times, 'time')})" for route, times in victims.most_common(_MOST_VICTIMS)]
    more = len(victims) - len(named)
    return f"It held up {', '.join(named)}" + f" and {words.count(more, 'more route')}" * bool(more)


def _explained(evidence: Evidence, blocks: list[Block], held_up: Counter[str]) -> frozenset[int]:
    """The awaits of routes that spent most of their time behind these stalls, and so say nothing. With the stalls."""
    rows, paths = evidence.rows, evidence.paths
    routes = {route for route, time in held_up.items() if route in rows and time >= _MOSTLY * rows[route].waited}
    awaits = [path for path in paths.under(lambda label: label.route in routes) if paths.nodes[path].own["awaiting"]]
    if not awaits:
        return frozenset()
    places = {block.piece.path for block in blocks}
    own = paths.by_label[paths.nodes[blocks[0].piece.path].label]
    return frozenset([*awaits, *(path for path in own if not places.isdisjoint(paths.upwards(path)))])


def _finding(evidence: Evidence, cause: blame.Cause, blocks: list[Block], victims: Counter[str]) -> Finding | None:
    paths, label = evidence.paths, evidence.paths.nodes[blocks[0].stall.path].label
    surely = [block.piece.time - block.piece.unexplained for block in blocks]
    if sum(surely) < NOTICEABLE:
        return None
    if not victims:
        # Bokeh and Jupyter run every callback on their loop. With nobody else there, that is only slow code.
        is_async = any(f in evidence.profile.coroutines and paths.is_user_code(f) for f in cause.stack)
        if not is_async or (blame.main_wait(cause.pieces) is None and max(surely) < NOTICEABLE):
            return None
    worst = max(blocks, key=lambda block: block.piece.time)
    headline = f"blocked the event loop for {words.time(cause.time)}"
    if len(blocks) > 1:
        headline += f" in {len(blocks):,} stalls of up to {words.time(worst.piece.time)}"
    kind = blame.main_wait(cause.pieces)
    doing = "computing" if kind is None else f"waiting on {kind}" if kind else "waiting"
    finding = Finding(
        "blocked-loop",
        label.route,
        cause.time,
        headline,
        f"{doing} in {wording.name(cause.function)}{wording.mostly(evidence, cause) * (not kind)}, with no await",
        (*wording.via(evidence, cause, cause.time), _held_up(victims)),
        activity=label.activity,
        moment=(worst.stall.start, worst.stall.duration),
    )
    return wording.at(finding, cause)


def detect(evidence: Evidence) -> Iterator[Finding]:
    if not evidence.knows_waits or not evidence.profile.stalls:
        return
    paths, blocks = evidence.paths, list(stalls.blocks(evidence))
    victims = _victims(evidence, blocks) if blocks else {}
    by_scope: dict[tuple[str, str], dict[int, Block]] = defaultdict(dict)
    for block in blocks:
        label = paths.nodes[block.stall.path].label
        if block.stall in victims:
            by_scope[label.activity, label.route][id(block.piece)] = block
    for scope in by_scope.values():
        pieces = [block.piece for block in scope.values()]
        for cause in blame.causes(paths, pieces, max(NOTICEABLE, sum(piece.time for piece in pieces) / 5)):
            its = [scope[id(piece)] for piece in cause.pieces]
            units = sum((victims[block.stall].units for block in its), Counter[str]())
            if finding := _finding(evidence, cause, its, units):
                time = sum((victims[block.stall].time for block in its), Counter[str]())
                yield finding._replace(paths=_explained(evidence, its, time))
