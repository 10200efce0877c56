"""What can hold a unit up through no doing of its own: the collector, a blocked loop, and the machine's other load."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Generic, TypeVar

from tbprof.analysis.findings.evidence import MILLISECONDS, NOTICEABLE, Evidence
from tbprof.analysis.paths import Paths
from tbprof.model import Amounts, Event, Function, Stall, Unit

Span = TypeVar("Span", Event, Stall)

# Work that takes this many times longer than the machine's load explains is waiting for something.
_STRETCH = 5
# What a thread may wait for its turn, for each rival that it shares a core with.
_TURNS = 20 * MILLISECONDS
# The scheduler's delays strike anywhere, so they show in several functions. A fault keeps to one or two.
_WITNESSES = 3
_MARGIN = 4
_LONGEST_DELAY = 500 * MILLISECONDS


def overlap(unit: Unit | Stall, span: Event | Stall) -> int:
    return max(min(unit.start + unit.duration, span.start + span.duration) - max(unit.start, span.start), 0)


class Spans(Generic[Span]):
    """Collections or stalls, to be looked up by time."""

    def __init__(self, spans: Iterable[Span]) -> None:
        self._by_process: dict[int, list[Span]] = defaultdict(list)
        self._longest = 0
        for span in sorted(spans, key=lambda span: span.start):
            self._by_process[span.process].append(span)
            self._longest = max(self._longest, span.duration)
        self._starts = {process: [span.start for span in own] for process, own in self._by_process.items()}

    def during(self, unit: Unit | Stall) -> Iterator[Span]:
        if starts := self._starts.get(unit.process):
            first, last = (
                bisect_left(starts, unit.start - self._longest),
                bisect_right(starts, unit.start + unit.duration),
            )
            yield from (span for span in self._by_process[unit.process][first:last] if overlap(unit, span))


def whole_paths(evidence: Evidence) -> Paths:
    """The stacks before any filter: what held a route up is seldom that route's own."""
    return evidence.paths if evidence.whole is evidence.profile else Paths(evidence.whole, evidence.measure)


def collections(evidence: Evidence) -> Spans[Event]:
    return Spans(event for event in evidence.whole.events if event.kind == "gc")


def paused_by_others(unit: Unit, pauses: Spans[Event]) -> int:
    """How long collections that other work set off stopped the unit. They hold the GIL, so it waited for that."""
    if not unit.split or not unit.split.gil:
        return 0
    return min(max(sum(overlap(unit, pause) for pause in pauses.during(unit)) - unit.split.gc, 0), unit.split.gil)


def off_cpu(own: Amounts) -> int:
    return max(own["wall"] - max(own["cpu"], own["gc"]) - own["gil"], 0)


def stood_still(paths: Paths, own: Amounts) -> bool:
    """Whether a stack was off the cpu for longer than sharing a core explains."""
    return off_cpu(own) > _STRETCH * paths.slowdown * own["cpu"]


def delay_of(paths: Paths, cpu: float) -> float:
    """The most that the machine's load is likely to have added to this much work."""
    return _MARGIN * (paths.slowdown - 1) * cpu


def share_on_cpu(paths: Paths, nodes: Iterable[int]) -> float:
    """How much of the time that these stacks wanted a core they had one."""
    work = [piece for piece in paths.pieces_of(nodes) if piece.waits_on is None]
    wanted = sum(piece.time for piece in work)
    return 1 - sum(piece.unexplained for piece in work) / wanted if wanted else 1


def shortest_sure_wait(evidence: Evidence) -> int:
    """The shortest single wait that the scheduler cannot account for, judged by the delays that this run shows."""
    paths = evidence.paths
    delays: Counter[Function] = Counter()
    for unit in evidence.profile.kept_units:
        for path, own in unit.own.items():
            node, delay = paths.nodes[path], off_cpu(own)
            if delay * _MARGIN <= NOTICEABLE or own["awaiting"] or not stood_still(paths, own):
                continue
            # A stack that is off the cpu in many units is waiting for something.
            if 3 * delay > off_cpu(node.own) and not paths.waits_on(path):
                delays[node.function] = max(delays[node.function], delay)
    longest = [delay for _, delay in delays.most_common(_WITNESSES)]
    seen = _MARGIN * longest[-1] if len(longest) == _WITNESSES else 0
    return min(max(seen, round(_TURNS * paths.slowdown), NOTICEABLE), _LONGEST_DELAY)
