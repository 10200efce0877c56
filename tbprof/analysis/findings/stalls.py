"""Tells which of a loop's stalls were the program's doing, and which stack each was spent in."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tbprof.analysis import blame, waits
from tbprof.analysis.findings import interference
from tbprof.analysis.findings.evidence import MILLISECONDS, Evidence
from tbprof.analysis.findings.scheduler import scheduler_of
from tbprof.analysis.paths import Paths, Piece
from tbprof.model import Label, Stall

# All handlers compute between awaits. asyncio's debug mode calls 100 ms slow; half of it counts if others waited.
_LONG_WORK = 50 * MILLISECONDS
_HABIT, _HABIT_SHARE = 3, 0.25
_MOST = 0.6
_NEVER_WAITS = re.compile(r"<method '\w+' of '(str|bytes|bytearray|list|dict|set|tuple|int|float|re\.\w+)' objects>")
_LOOP_RUNNERS = ("BaseEventLoop.run_until_complete", "BaseEventLoop.run_forever", "Runner.run")
_GREEN_LIBRARIES = ("gevent/", "eventlet/")


class Block(NamedTuple):
    stall: Stall
    piece: Piece  # without collections, which are the collector's doing


def _has_private_loop(paths: Paths, path: int) -> bool:
    """Whether the unit itself started the loop, as with asyncio.run in a view, so that no other unit needs it."""
    nodes = (paths.nodes[above] for above in paths.upwards(path))
    return any(node.label.route and node.function.name in _LOOP_RUNNERS for node in nodes)


def _asked_by_user(paths: Paths, piece: Piece) -> bool:
    """Whether the user's code made the call, within a step of a loop. What an async library does never blocks."""
    asked = False
    for above in paths.upwards(piece.path):
        function = paths.nodes[above].function
        asked = asked or paths.is_user_code(function)
        if function in paths.profile.coroutines or function.name in _LOOP_RUNNERS:
            return asked
    # In a greenlet, a wait that lets the others run ends in a switch, and never in a call that is known to wait.
    leaf = paths.nodes[piece.path].function
    switches = leaf.file.startswith(_GREEN_LIBRARIES) or waits.always_waits_on(leaf) == waits.EVENTS
    return asked and waits.is_known_to_wait(leaf) and not switches


def is_importing(paths: Paths, path: int) -> bool:
    return any(paths.nodes[above].function.path.startswith("<frozen importlib") for above in paths.upwards(path))


def _most_work(evidence: Evidence, stalls: list[Stall]) -> Counter[Stall]:
    """A stall had no more of the cpu than the unit that it was a part of."""
    spans, most = interference.Spans(stalls), Counter[Stall]()
    for unit in evidence.profile.units if stalls else ():
        for stall in spans.during(unit) if unit.split and unit.split.work >= _LONG_WORK else ():
            if unit.split and unit.route == evidence.paths.nodes[stall.path].label.route:
                most[stall] = max(most[stall], unit.split.work - unit.split.gc)
    return most


def _place(paths: Paths, pieces: list[Piece], enough: float) -> Piece | None:
    """The innermost stack that has, with its callees, `enough` of these pieces. They are summed up in it."""
    inside: dict[int, list[Piece]] = defaultdict(list)
    for piece in pieces:
        for above in paths.upwards(piece.path):
            inside[above].append(piece)
    times = {path: sum(piece.time for piece in its) for path, its in inside.items()}
    most = max(times.values(), default=0)
    # A callee has a higher number than its caller.
    path = max((path for path, time in times.items() if time >= max(min(enough, most), _MOST * most)), default=None)
    if path is None:
        return None
    return Piece(path, times[path], blame.main_wait(inside[path]), sum(piece.unexplained for piece in inside[path]))


def held(paths: Paths, nodes: Iterable[int]) -> list[Piece]:
    """The time for which these stacks kept their thread. A wait that the user did not ask for is the scheduler's."""
    pieces = []
    for piece in paths.pieces_of(nodes):
        if piece.waits_on is not None and _NEVER_WAITS.fullmatch(paths.nodes[piece.path].function.name):
            pieces.append(Piece(piece.path, piece.time, None, piece.time))
        elif piece.waits_on is not None:
            time = piece.time - paths.nodes[piece.path].own["awaiting"]
            if time > 0 and _asked_by_user(paths, piece):
                pieces.append(Piece(piece.path, time, piece.waits_on))
        else:
            pieces.append(piece)
    return pieces


def _located(paths: Paths, by_path: dict[int, list[Block]]) -> Iterator[tuple[Piece, list[Block]]]:
    """A stall names the stack that had most of it. Where none had, it names any, and the label's totals must tell."""
    scattered: dict[Label, list[Block]] = defaultdict(list)
    placed, stalled = set(), Counter[Label]()
    for path, here in by_path.items():
        stalled[paths.nodes[path].label] += sum(block.piece.time for block in here)
    for path, here in by_path.items():
        enough = _MOST * sum(block.piece.time for block in here)
        own = _place(paths, held(paths, [path]), enough)
        # Helpers that share every stall each win some, so work has to outweigh its label's other stalls as well.
        if own and own.time >= (_MOST * stalled[paths.nodes[path].label] if own.waits_on is None else enough):
            placed.add(path)
            yield own, here
        else:
            scattered[paths.nodes[path].label] += here
    for label, here in scattered.items():
        pieces = held(paths, (path for path in paths.by_label[label] if path not in placed))
        if place := _place(paths, pieces, _MOST * sum(block.piece.time for block in here)):
            yield place, here


def blocks(evidence: Evidence) -> Iterator[Block]:
    paths, collections = evidence.paths, interference.collections(evidence)
    by_path: dict[int, list[Block]] = defaultdict(list)
    for stall in evidence.profile.stalls:
        paused = sum(pause.duration for pause in collections.during(stall) if pause.thread_id == stall.thread_id)
        by_path[stall.path].append(Block(stall, Piece(stall.path, max(stall.duration - paused, 0))))
    # An import happens once, so it is a first call's cost.
    by_path = {
        path: here
        for path, here in by_path.items()
        if not (is_importing(paths, path) or _has_private_loop(paths, path))
    }
    scheduler = scheduler_of(evidence)
    most = _most_work(evidence, [stall for stall in evidence.profile.stalls if stall.duration >= _LONG_WORK])
    for place, here in _located(paths, by_path):
        label = paths.nodes[place.path].label
        row = evidence.rows.get(label.route)
        # The scheduler's delays fall on calls that can wait too, and most of all on those that are not known to.
        work = row.split.work / row.requests if row and row.split else 0
        delay = scheduler.delay_of(work) * {waits.SLEEP: 0, waits.UNKNOWN: 2}.get(place.waits_on or "", 1)
        habit = place.waits_on == waits.SLEEP or len(here) >= max(_HABIT, _HABIT_SHARE * row.requests if row else 0)
        # The stalls cannot have had more of the stack's time than there is.
        on_cpu = (place.time - place.unexplained) / max(place.time, sum(block.piece.time for block in here))
        for stall, (_, time, *_) in here:
            cpu = min(round(time * on_cpu), most[stall] if row else time)
            if place.waits_on is None and cpu >= _LONG_WORK:
                yield Block(stall, Piece(place.path, time, None, time - cpu))
            elif place.waits_on is not None and time >= max(delay, 0 if habit else scheduler.sure_wait):
                yield Block(stall, Piece(place.path, time, place.waits_on))
