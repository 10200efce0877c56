"""Adds the old steps of a long run up into totals, which take the same room however long it lasts."""

from collections import Counter
from collections.abc import Container, Iterable
from dataclasses import replace
from typing import Any

from tbprof.model import (
    Amounts,
    Call,
    Cost,
    Edge,
    Label,
    LineTime,
    Listing,
    Profile,
    Query,
    RouteTotal,
    StackNode,
    Unit,
)
from tbprof.model.long_runs import SUMS, rounded_latency

NO_PROCESS = 0  # stands for all those that have ended, as a server may replace its workers for ever
_MOST_NOTES = 20
_MOST_QUERIES = 20_000


def _figures(unit: Unit) -> tuple[int, ...]:
    """In the order of SUMS."""
    outcome = (unit.failed, unit.empty, unit.unfinished, unit.interrupted, unit.stream)
    times = (unit.duration, 0 if unit.stream else unit.waited, unit.queued)
    return (1, *outcome, unit.size, *times, *((1, *unit.split) if unit.split else (0,) * 6))


def _route_totals(units: Iterable[Unit]) -> Iterable[RouteTotal]:
    """A few thousand at a time, which is quicker than one by one and takes little memory."""
    batches: dict[tuple[int, str, str], list[Unit]] = {}

    def total(batch: list[Unit]) -> RouteTotal:
        sums = Counter(dict(zip(SUMS, map(sum, zip(*map(_figures, batch), strict=True)), strict=True)))
        first, latencies = min((unit.start, unit.duration) for unit in batch), [unit.duration for unit in batch]
        rounded = Counter(map(rounded_latency, latencies))
        return RouteTotal(batch[0].label, batch[0].kind, sums, first, max(latencies), rounded)

    for count, unit in enumerate(units, start=1):
        batches.setdefault((unit.process, unit.thread, unit.route), []).append(unit)
        if not count % 20_000:
            yield from map(total, batches.values())
            batches.clear()
    yield from map(total, batches.values())


class _Sums:
    def __init__(self, running: Container[int]) -> None:
        self._running = running
        self.paths: list[StackNode] = []
        self._places: dict[tuple[object, ...], int] = {}
        self.calls: dict[Any, Cost] = {}
        self.edges: dict[Any, Cost] = {}
        self.queries: dict[Any, Query] = {}
        self.routes: dict[Label, RouteTotal] = {}
        self.listings: dict[Any, Listing] = {}
        self.line_times: dict[Any, LineTime] = {}

    def _label(self, label: Label) -> Label:
        return label if label.process in self._running else label._replace(process=NO_PROCESS)

    def _add_paths(self, profile: Profile) -> None:
        places = {-1: -1}
        for index, node in enumerate(profile.paths):
            key = (places[node.parent], node.function, self._label(node.label))
            places[index] = place = self._places.setdefault(key, len(self.paths))
            if place == len(self.paths):
                self.paths.append(node._replace(parent=key[0], label=key[2]))
                continue
            old = self.paths[place]
            lines = (old.site or node.site, old.line or node.line)
            own = Amounts.sum((old.own, node.own))
            self.paths[place] = StackNode(*key, old.calls + node.calls, own, *lines, old.overlap + node.overlap)

    def _add_route(self, total: RouteTotal) -> None:
        label = self._label(total.label)
        if old := self.routes.get(label):
            sums, latencies = old.sums + total.sums, old.latencies + total.latencies
            first, slowest = min(old.first, total.first), max(old.slowest, total.slowest)
            total = RouteTotal(label, total.kind, sums, first, slowest, latencies)
        self.routes[label] = total._replace(label=label)

    def _add_listing(self, listing: Listing) -> None:
        total = self.listings.setdefault(listing.function, replace(listing, hits={}, times={}))
        for line, hits in listing.hits.items():
            total.hits[line] = total.hits.get(line, 0) + hits
            total.times[line] = total.times.get(line, 0) + listing.times[line]

    def _add_line_time(self, line: LineTime) -> None:
        if old := self.line_times.get(line[:3]):
            line = line._replace(own=Amounts.sum((old.own, line.own)), total=Amounts.sum((old.total, line.total)))
        self.line_times[line[:3]] = line

    def add(self, profile: Profile) -> None:
        self._add_paths(profile)
        costs: Iterable[tuple[dict[Any, Cost], Label, tuple[object, ...], Cost]] = (
            *((self.calls, call.label, (call.function, call.enclosed), call.cost) for call in profile.calls),
            *((self.edges, edge.label, (edge.caller, edge.callee), edge.cost) for edge in profile.edges),
        )
        for sums, label, rest, cost in costs:
            key = (self._label(label), *rest)
            # A call that was running at the end of these steps goes on in later ones.
            sums[key] = Cost.sum([sums.get(key, Cost()), cost._replace(unfinished=0)])
        for query in profile.queries:
            query = query._replace(label=self._label(query.label))
            self.queries[query[:3]] = self.queries[query[:3]].plus(query) if query[:3] in self.queries else query
        for total in (*profile.route_totals, *_route_totals(profile.units)):
            self._add_route(total)
        for listing in profile.listings:
            self._add_listing(listing)
        for line in profile.line_times:
            self._add_line_time(line._replace(label=self._label(line.label)))


def add_up(profiles: list[Profile], running: Container[int]) -> Profile:
    """Parts of one recording as totals, with no single unit or moment. Only the `running` processes stay apart."""
    sums, last = _Sums(running), profiles[-1]
    for profile in profiles:
        sums.add(profile)
    return Profile(
        last.mode,
        tuple(dict.fromkeys(name for profile in profiles for name in profile.measures)),
        path_measures=tuple(dict.fromkeys(name for profile in profiles for name in profile.path_measures)),
        paths=sums.paths,
        stacks=sums.paths if any(profile.stacks for profile in profiles) else [],
        calls=[Call(label, function, cost, enclosed) for (label, function, enclosed), cost in sums.calls.items()],
        edges=[Edge(label, caller, callee, cost) for (label, caller, callee), cost in sums.edges.items()],
        queries=sorted(sums.queries.values(), key=lambda query: -query.time)[:_MOST_QUERIES],
        route_totals=list(sums.routes.values()),
        line_times=list(sums.line_times.values()),
        listings=list(sums.listings.values()),
        notes=list(dict.fromkeys(note for profile in profiles for note in profile.notes))[:_MOST_NOTES],
    )
