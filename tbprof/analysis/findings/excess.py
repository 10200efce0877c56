"""What a kept unit spent beyond others of its route, as far as that is its own doing."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from statistics import median_low
from typing import NamedTuple

from tbprof.analysis.findings import interference
from tbprof.analysis.findings.evidence import MILLISECONDS, NOTICEABLE, Evidence
from tbprof.analysis.findings.scheduler import evened_out, scheduler_of
from tbprof.analysis.paths import Piece, Trail
from tbprof.analysis.routes import RouteRow
from tbprof.model import MESSAGE, KeptUnit, Unit

# Units are compared by the user's functions on the stack: whole stacks are sampled too thinly, and differ by process.
Place = tuple[Trail, bool]  # and whether it waited there
Times = Counter[Place]


class Seen(NamedTuple):
    """A unit, with its breakdown if that was kept."""

    unit: Unit
    time: int  # without queues, the GIL, the collector, and other units' stalls
    cold: bool  # it began before any of its route had ended in its process
    pieces: list[Piece]


class Route(NamedTuple):
    row: RouteRow
    units: list[Seen]  # those that were kept

    @property
    def is_mixed(self) -> bool:
        """A socket that mostly carries acknowledgements has no usual message to measure the others by."""
        return self.row.kind == MESSAGE and self.row.usual < MILLISECONDS


class Comparer:
    def __init__(self, evidence: Evidence) -> None:
        self._evidence, self._paths = evidence, evidence.paths
        self._stalls = interference.Spans(evidence.whole.stalls)
        self._kept = {(one.process, one.route, one.start): one for one in evidence.profile.kept_units}
        self._firsts: dict[tuple[int, str], Unit] = {}

    def routes(self, least_units: int) -> Iterator[Route]:
        """Those with a unit that is slow enough to look into."""
        evidence, firsts = self._evidence, self._firsts
        rows = {
            row.name: row
            for row in evidence.routes
            if not row.is_mixed and row.requests >= least_units and max((row.first, *row.steady[-1:])) >= NOTICEABLE
        }
        if not (self._kept and rows and evidence.knows_waits):
            return
        kept: dict[str, list[Unit]] = defaultdict(list)
        for unit in evidence.profile.units:
            if unit.route in rows and not unit.stream:
                if unit.start <= firsts.setdefault((unit.process, unit.route), unit).start:
                    firsts[unit.process, unit.route] = unit
                if (unit.process, unit.route, unit.start) in self._kept:
                    kept[unit.route].append(unit)
        for route, units in kept.items():
            yield Route(rows[route], list(map(self._seen, units)))

    def others(self, least: Mapping[str, float]) -> Iterator[Seen]:
        """After `routes`: the units that were not kept and took that long, by route. There may be millions."""
        for unit in self._evidence.profile.units if least else ():
            is_slow = unit.route in least and unit.duration >= least[unit.route] and not unit.stream
            if is_slow and (unit.process, unit.route, unit.start) not in self._kept:
                seen = self._seen(unit)
                yield from [seen] * (seen.time >= least[unit.route])

    def _seen(self, unit: Unit) -> Seen:
        first, kept = self._firsts[unit.process, unit.route], self._kept.get((unit.process, unit.route, unit.start))
        time = unit.waited - unit.queued - (unit.split.gil + unit.split.gc if unit.split else 0)
        cold = unit.begun < first.end
        stalls = (stall for stall in self._stalls.during(unit) if stall.thread_id == unit.thread_id)
        stalled = max(sum(interference.overlap(unit, stall) for stall in stalls) - unit.queued, 0)
        if kept is None:
            return Seen(unit, max(time - stalled, 0), cold, [])
        # The stalls that it did not run itself, it spent awaiting.
        awaited = sum(max(own["awaiting"] - own["queue"], 0) for own in kept.own.values())
        stalled = min(max(stalled - (time - awaited), 0), awaited)
        return Seen(unit, time - stalled, cold, list(self._pieces(kept, 1 - stalled / max(awaited, 1))))

    def _pieces(self, kept: KeptUnit, own_awaits: float) -> Iterator[Piece]:
        """`own_awaits` is the share of its awaiting that no other unit's stall accounts for."""
        breakdown = evened_out(self._paths, kept.own)
        for piece in self._paths.pieces(breakdown.items(), scheduler_of(self._evidence).surely_waited):
            is_await = piece.waits_on is not None and breakdown[piece.path]["awaiting"]
            yield piece._replace(time=round(piece.time * own_awaits)) if is_await else piece

    def place(self, piece: Piece) -> Place:
        paths = self._paths
        return paths.user_trails[piece.path] or paths.library_trails[piece.path], piece.waits_on is not None

    def times(self, pieces: Iterable[Piece]) -> Times:
        """Work counts without what the machine's load added, which differs from one unit to the next."""
        times: Times = Counter()
        for piece in pieces:
            times[self.place(piece)] += piece.time - piece.unexplained * (piece.waits_on is None)
        return times

    def usual(self, units: Iterable[Seen]) -> Times:
        """The median at each place."""
        each = [self.times(one.pieces) for one in units]
        return Counter({place: median_low(times[place] for times in each) for place in set().union(*each)})

    def beyond(self, pieces: list[Piece], usual: Times, ratio: float) -> list[Piece]:
        """The time over the usual, at the places that took `ratio` times as long."""
        times = self.times(pieces)
        shares = {place: 1 - usual[place] / time for place, time in times.items() if time > ratio * usual[place]}
        scaled = ((piece, shares.get(self.place(piece), 0)) for piece in pieces)
        found = (
            p._replace(time=round(p.time * share), unexplained=round(p.unexplained * share)) for p, share in scaled
        )
        return [piece for piece in found if piece.time]

    def is_sure(self, seen: Seen, pieces: list[Piece], least: float = NOTICEABLE) -> bool:
        """Whether this much would have been spent on an idle machine too."""
        work = sum(piece.time - piece.unexplained for piece in pieces if piece.waits_on is None)
        cpu = seen.unit.split.work if seen.unit.split else 0
        # The scheduler's delays are many and short, so only a long wait in one place counts.
        waited = self.times(piece for piece in pieces if piece.waits_on is not None)
        scheduler = scheduler_of(self._evidence)
        sure = max(scheduler.sure_wait, scheduler.delay_of(cpu))
        return work + sum(time for time in waited.values() if time >= sure) >= max(least, NOTICEABLE)
