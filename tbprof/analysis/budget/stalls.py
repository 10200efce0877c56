"""Finds the code that a loop's stalls were spent in, and the units that waited behind them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tbprof import model
from tbprof.analysis import blame, waits
from tbprof.analysis.budget import spans
from tbprof.analysis.budget.entry import Entry, Stalls
from tbprof.analysis.budget.evidence import Evidence
from tbprof.analysis.budget.ledger import Ledger, Ledgers
from tbprof.analysis.paths import Paths, Piece, share_on_cpu, total
from tbprof.analysis.thresholds import LARGE, LONG_STEP, MOST, NOTICEABLE, SMALL
from tbprof.model import Stall

_NEVER_WAITS = re.compile(r"<method '\w+' of '(str|bytes|bytearray|list|dict|set|tuple|int|float|re\.\w+)' objects>")
_LOOP_RUNNERS = ("BaseEventLoop.run_until_complete", "BaseEventLoop.run_forever", "Runner.run")
_GREEN_LIBRARIES = ("gevent/", "eventlet/")


class Behind(NamedTuple):
    """How long a route was in the queue for the loop behind one entry's stalls."""

    entry: Entry
    route: str
    time: int


class _Seen:
    """What the units in flight tell of one stall."""

    def __init__(self, length: int) -> None:
        self.length = length
        self.most_work = 0  # it had no more of the cpu than the unit that it was a part of
        self.held_up: Counter[str] = Counter()
        self.queued: Counter[str] = Counter()


def _has_private_loop(paths: Paths, path: int) -> bool:
    """Whether the unit itself started the loop, as with asyncio.run in a view, so that no other unit needs it."""
    nodes = (paths.nodes[above] for above in paths.upwards(path))
    return any(node.label.route and node.function.name in _LOOP_RUNNERS for node in nodes)


def _asked_by_user(paths: Paths, piece: Piece) -> bool:
    """Whether the user's code made the call, within a step of a loop. What an async library does never blocks."""
    asked = False
    for above in paths.upwards(piece.path):
        function = paths.nodes.function(above)
        asked = asked or paths.is_user_code(function)
        if function in paths.profile.coroutines or function.name in _LOOP_RUNNERS:
            return asked
    # In a greenlet, a wait that lets the others run ends in a switch, and never in a call that is known to wait.
    leaf = paths.nodes.function(piece.path)
    switches = leaf.file.startswith(_GREEN_LIBRARIES) or waits.always_waits_on(leaf) == waits.EVENTS
    return asked and waits.is_known_to_wait(leaf) and not switches


def held(paths: Paths, pieces: Iterable[Piece]) -> list[Piece]:
    """Those that kept their thread. A wait that the user did not ask for is the scheduler's."""

    def keeps(piece: Piece) -> bool:
        node = paths.nodes[piece.path]
        if _NEVER_WAITS.fullmatch(node.function.name) or node.own["awaiting"] >= MOST * piece.time:
            return False
        return _asked_by_user(paths, piece)

    return [piece for piece in pieces if piece.waits_on is None or keeps(piece)]


def _observed(evidence: Evidence) -> dict[Stall, _Seen]:
    """The stalls of loops that were serving. An import happens once, so it is a first call's cost."""
    paths, collections = evidence.paths, spans.collections(evidence.whole.profile)
    at = {stall.path for stall in evidence.profile.stalls}
    shared = {path for path in at if not (paths.is_importing(path) or _has_private_loop(paths, path))}
    found = {}
    for stall in (stall for stall in evidence.profile.stalls if stall.path in shared):
        paused = sum(pause.duration for pause in collections.during(stall) if pause.thread_id == stall.thread_id)
        found[stall] = _Seen(max(stall.duration - paused, 0))
    knows_queues = any(unit.waits or unit.entry for unit in evidence.whole.profile.unit_samples)
    stalls, serving = spans.Spans(found), dict[tuple[int, int], tuple[int, int]]()
    for unit in evidence.whole.profile.units if found else ():
        first, last = serving.get((unit.process, unit.thread_id), (unit.start, unit.end))
        serving[unit.process, unit.thread_id] = min(first, unit.start), max(last, unit.end)
        for_the_loop = [time for queue, time in unit.waits if queue.kind == model.EVENT_LOOP]
        queued = sum(for_the_loop)
        for stall in stalls.during(unit):
            seen, overlap = found[stall], spans.overlap(unit, stall)
            is_its_route = unit.route == paths.nodes[stall.path].label.route
            if is_its_route and unit.split:
                seen.most_work = max(seen.most_work, unit.split.work - unit.split.gc)
            # The unit that ran the stall was in flight too. Where queues were not recorded, other routes count.
            waited = queued >= MOST * overlap if is_its_route else bool(for_the_loop) or not knows_queues
            is_behind = waited and overlap > SMALL * stall.duration
            if is_behind and stall.thread_id == unit.thread_id and not unit.stream:
                seen.held_up[unit.route] += 1
                seen.queued[unit.route] += min(overlap, queued)
                queued -= min(overlap, queued)

    def was_serving(stall: Stall) -> bool:
        first, last = serving.get((stall.process, stall.thread_id), (0, -1))
        return first <= stall.start + stall.duration // 2 <= last

    return {stall: seen for stall, seen in found.items() if was_serving(stall)}


def _located(
    paths: Paths, pieces: list[Piece], stalls: dict[Stall, _Seen]
) -> Iterator[tuple[list[Piece], dict[Stall, _Seen]]]:
    """A stall names the stack that had most of it. Where none had, it names any, so a caller's total must tell."""
    by_path: dict[int, dict[Stall, _Seen]] = defaultdict(dict)
    for stall, seen in stalls.items():
        by_path[stall.path][stall] = seen
    lengths = {path: sum(seen.length for seen in here.values()) for path, here in by_path.items()}
    while sum(lengths.values()) >= NOTICEABLE:
        totals, enough = paths.totals(pieces), MOST * sum(lengths.values())
        way = list(paths.upwards(max(lengths, key=lengths.__getitem__)))
        top = next((path for path in way if totals.get(path, 0) >= enough), way[-1])
        is_below = paths.inherited(lambda above, path, top=top: above or path == top, False)  # type: ignore[misc]
        here = {stall: seen for path in filter(is_below, lengths) for stall, seen in by_path[path].items()}
        yield [piece for piece in pieces if is_below(piece.path)], here
        pieces = [piece for piece in pieces if not is_below(piece.path)]
        lengths = {path: length for path, length in lengths.items() if not is_below(path)}


def _sure(ledger: Ledger, pieces: list[Piece], stalls: dict[Stall, _Seen]) -> dict[Stall, int]:
    """Those that an idle machine would have had too, with their lengths there."""
    row, kind = ledger.scope.row, blame.main_wait(pieces)
    if kind is not None:
        is_habit = kind == waits.SLEEP or len(stalls) >= max(LARGE * row.requests if row else 0, 2)
        least = 0 if is_habit else ledger.evidence.paths.load.longest_delay
        return {stall: seen.length for stall, seen in stalls.items() if seen.length >= least}
    # The stalls cannot have had more of the cpu than their stacks did.
    on_cpu = min(total(pieces) * share_on_cpu(pieces) / max(sum(seen.length for seen in stalls.values()), 1), 1)
    lengths = {
        stall: round(min(seen.length * on_cpu, seen.most_work if row else seen.length))
        for stall, seen in stalls.items()
    }
    return {stall: length for stall, length in lengths.items() if length >= LONG_STEP}


def _book(ledger: Ledger, pieces: list[Piece], stalls: dict[Stall, _Seen]) -> Iterator[Behind]:
    paths, lengths = ledger.evidence.paths, _sure(ledger, pieces, stalls)
    if sum(lengths.values()) < NOTICEABLE:
        return
    cause = next(iter(blame.causes(paths, pieces, MOST * total(pieces))), None) or blame.main_cause(paths, pieces)
    if cause is None:
        return
    held_up = sum((stalls[stall].held_up for stall in lengths), Counter[str]())
    if not held_up:
        # Bokeh and Jupyter run every callback on their loop. With nobody else there, that is only slow code.
        is_async = any(f in paths.profile.coroutines and paths.is_user_code(f) for f in cause.stack)
        if not is_async or (blame.main_wait(pieces) is None and max(lengths.values()) < NOTICEABLE):
            return
    if not (entry := ledger.owner(pieces)):
        parts = ledger.take(pieces)
        entry = ledger.own(ledger.book(parts, cause), parts)
    earlier = entry.stalls or Stalls({}, Counter())
    entry.stalls = Stalls(earlier.lengths | lengths, earlier.held_up + held_up)
    for route, time in sum((stalls[stall].queued for stall in lengths), Counter[str]()).items():
        yield Behind(entry, route, time)


def book(ledgers: Ledgers) -> list[Behind]:
    evidence, paths = ledgers.evidence, ledgers.evidence.paths
    groups: dict[tuple[str, str, str, bool], dict[Stall, _Seen]] = defaultdict(dict)
    waited = {piece.path for piece in held(paths, paths.waits_of({stall.path for stall in evidence.profile.stalls}))}
    for stall, seen in _observed(evidence).items():
        label = paths.nodes[stall.path].label
        if (stall.path in waited or seen.length >= LONG_STEP) and (not label.route or label.route in evidence.rows):
            groups[label.activity, label.route, label.thread, stall.path in waited][stall] = seen
    behind: list[Behind] = []
    for (activity, route, thread, are_waits), stalls in groups.items():
        ledger, keys, key_of = ledgers[activity, route], paths.nodes.keys, paths.nodes.key_of
        alike = (piece for piece in ledger.scope.pieces if (piece.waits_on is not None) == are_waits)
        on_the_loop = held(paths, (piece for piece in alike if keys[key_of[piece.path]][0].thread == thread))
        for pieces, here in _located(paths, on_the_loop, stalls):
            behind += _book(ledger, pieces, here) if pieces else ()
    return behind
