"""Who held what a queue was for, and what they were doing."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from tbprof import model
from tbprof.analysis import blame, waits
from tbprof.analysis.budget import meanwhile, stalls
from tbprof.analysis.budget.entry import Holder
from tbprof.analysis.budget.evidence import Evidence
from tbprof.analysis.crowds import Crowd
from tbprof.analysis.paths import Piece, total
from tbprof.analysis.thresholds import LARGE
from tbprof.model import Function, Hold, Label, Queue


def who(label: Label) -> str:
    return label.route or (f"thread {label.thread}" if label.thread else "another thread")


def pointing_at(holder: Holder, cause: blame.Cause | None) -> Holder:
    return (
        holder._replace(doing=cause, function=cause.function, line=cause.line, stack=cause.stack) if cause else holder
    )


def _doing(evidence: Evidence, holder: Holder, pieces: Sequence[Piece]) -> Holder:
    # An import happens once. And a holder that has no core holds on for longer, which is the machine's doing.
    lasting = [piece for piece in pieces if not evidence.paths.is_importing(piece.path)]
    earned = sum(piece.time - piece.unexplained * (piece.waits_on is None) for piece in lasting)
    holder = holder._replace(certainty=holder.certainty * earned / total(pieces)) if pieces else holder
    return pointing_at(holder, blame.main_cause(evidence.paths, pieces))


def of_workers(evidence: Evidence, queue: Queue) -> Holder | None:
    """Each running unit is blamed for all the waiting that went on while it ran."""
    waiting, running, unhindered = Crowd(), Crowd(), Crowd()
    for unit in evidence.profile.units:
        if unit.entry == queue:
            running.add(unit.begun, unit.end)
            unhindered.add(unit.start, unit.end - unit.delay)
        if unit.wait_in(queue):
            waiting.add(unit.start, unit.begun)
    blamed: dict[str, float] = defaultdict(float)
    for unit in evidence.profile.units:
        if unit.entry == queue:
            blamed[unit.route] += waiting.during(unit.begun, unit.end)
    if not (waited := sum(blamed.values())):
        return None
    route, size = max(blamed, key=blamed.__getitem__), queue.size or running.peak
    # What is waited for while nothing runs is something else, such as a worker that is still starting.
    fullness = min(waited / waiting.total / size, 1)
    busy = running.total / running.span / size if running.peak <= size else 0
    holder = Holder(route, blamed[route] / waited, certainty=fullness, size=size, busy=busy, enough=unhindered.peak)
    paths = evidence.paths
    return _doing(evidence, holder, paths.pieces_of(paths.under(lambda label: label.route == route)))


def most_at_once(evidence: Evidence, queue: Queue, route: str) -> int:
    """How many of a pool's users there would have been at once in a process, had none of them waited."""
    crowds: dict[int, Crowd] = defaultdict(Crowd)
    for unit in evidence.profile.units:
        if (waited := unit.wait_in(queue)) or unit.route == route:
            crowds[unit.process].add(unit.start, unit.end - waited)
    return max((crowd.peak for crowd in crowds.values()), default=0)


def of_interpreter(
    evidence: Evidence, queue: Queue, threads: Collection[tuple[int, str]], behind: Sequence[stalls.Behind]
) -> Holder | None:
    """For a loop, or a server's accepting thread. `threads` has the process and the role of each such thread."""
    paths, processes = evidence.paths, {process for process, _ in threads}

    def serving(label: Label) -> bool:
        return label.process in processes and label.activity not in (model.IMPORTS, model.INIT)

    on_loop = paths.under(lambda label: serving(label) and (label.process, label.thread) in threads)
    pieces = stalls.held(paths, paths.pieces_of(on_loop))
    starved = sum(map(paths.nodes.column("gil").__getitem__, on_loop)) > total(pieces)
    if needs_gil := starved or queue.kind == model.ACCEPTING_THREAD:
        pieces = [piece for piece in paths.pieces_of(paths.under(serving)) if piece.waits_on is None]
    by_holder: dict[str, list[Piece]] = defaultdict(list)
    for piece in pieces:
        by_holder[who(paths.nodes.keys[paths.nodes.key_of[piece.path]][0])].append(piece)
    used = {name: total(its) for name, its in by_holder.items()}
    blamed = meanwhile.blamed(evidence.profile.units, processes, queue, used, behind) if used else {}
    if not (waited := sum(blamed.values())):
        return None
    name = max(blamed, key=blamed.__getitem__)
    return _doing(evidence, Holder(name, blamed[name] / waited, needs_gil=needs_gil), by_holder[name])


class _Place(NamedTuple):
    who: str
    function: Function | None
    line: int
    innermost: Function | None


def _place(evidence: Evidence, hold: Hold) -> _Place:
    """The line to change is in the function that took the thing and gave it back, where that is the user's."""
    profile = evidence.profile
    frames = [frame for frame in hold.stack if evidence.paths.is_user_code(frame[0])]
    frames = frames or [frame for frame in hold.stack if not profile.in_standard_library(frame[0])][-1:]
    frames = frames or list(hold.stack[-1:])
    if not frames:
        return _Place(who(hold.holder), None, 0, None)
    function, line = next((frame for frame in reversed(frames) if frame[0] in hold.releasers), frames[-1])
    return _Place(who(hold.holder), function, line, frames[-1][0])


def _main_place(evidence: Evidence, holds: Sequence[Hold]) -> tuple[_Place, list[Hold]]:
    by_place: dict[_Place, list[Hold]] = defaultdict(list)
    for hold in holds:
        by_place[_place(evidence, hold)].append(hold)
    times = {place: sum(hold.time for hold in its) for place, its in by_place.items()}
    main = max(times, key=lambda place: (place.function is not None, times[place]))
    # Stacks are read when a wait begins. A client that asks again at once does so while the pool is still wrapping up
    # the last job, so the pool's own code is seen far more often than it runs.
    users = [place for place in times if place.who == main.who and evidence.is_users(place.function)]
    main = max((place for place in users if times[place] >= LARGE * times[main]), key=times.__getitem__, default=main)
    return main, by_place[main]


def held_by(evidence: Evidence, holds: Sequence[Hold]) -> Function | str | None:
    place = _main_place(evidence, holds)[0] if holds else None
    return place and (place.function or place.who)


def _pieces_in(evidence: Evidence, function: Function, label: Label) -> list[Piece]:
    """Functions are compared by their places, as a stack from Python 3.10 has shorter names than the tracer's."""
    paths = evidence.paths

    def is_inside(path: int) -> bool:
        trail = paths.user_trails[path] or paths.library_trails[path]
        return any((last.path, last.line) == (function.path, function.line) for last in trail[-1:])

    own = paths.under(lambda other: other.route == label.route and bool(label.route or other.thread == label.thread))
    return [piece for piece in paths.pieces_of(filter(is_inside, own)) if piece.waits_on != waits.LOCK]


def of_slots(evidence: Evidence, queue: Queue, holds: Sequence[Hold]) -> Holder | None:
    """For a pool or a lock, whose holders' stacks were read while others waited."""
    if not (waited := sum(hold.time for hold in holds)):
        return None
    place, its = _main_place(evidence, holds)
    share = sum(hold.time for hold in holds if who(hold.holder) == place.who) / waited
    holder = Holder(place.who, share, size=queue.size)
    if place.innermost is None:
        # A session's queue is held by whole units, so their route's stacks tell what they were doing.
        route = its[0].holder.route if queue.kind == model.RUNNING_UNITS else ""
        on_route = evidence.paths.under(lambda label: bool(route) and label.route == route)
        return _doing(evidence, holder, evidence.paths.pieces_of(on_route))
    holder = holder._replace(doing=blame.Cause(place.innermost, 0, [], 0, None, None, [], ()))
    holder = _doing(evidence, holder, _pieces_in(evidence, place.innermost, its[0].holder))
    stack = [function for function, _ in its[0].stack]
    up_to_it = tuple(stack[: stack.index(place.function) + 1]) if place.function else ()
    return holder._replace(function=place.function, line=place.line, stack=up_to_it)
