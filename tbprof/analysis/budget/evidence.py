"""What the budget is drawn up from: a profile, and its time by route and by activity, each worked out once."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from tbprof import model
from tbprof.analysis import waits
from tbprof.analysis.budget import hangs
from tbprof.analysis.idle import Idleness
from tbprof.analysis.paths import Paths, Piece, is_importer, total
from tbprof.analysis.routes import RouteRow, busy_shares, route_rows
from tbprof.analysis.thresholds import MOST, NEARLY_ALL, SEVERAL
from tbprof.model import Amounts, Function, Handler, Label, Profile


class Scope(NamedTuple):
    """The time of one route, or of one activity outside any."""

    activity: str
    row: RouteRow | None
    pieces: list[Piece]  # without their waits for a core
    whole: int  # what shares are of
    weight: float  # turns a piece's time into the time that people waited
    side_by_side: int = 0  # if its units count as one wait where they overlap, the length of that wait
    no_core: int = 0  # of the time that people waited

    @property
    def route(self) -> str:
        return self.row.name if self.row else ""

    @property
    def waited(self) -> int:
        return round(self.whole * self.weight)


class Evidence:
    def __init__(self, paths: Paths, routes: Sequence[RouteRow], whole: Profile) -> None:
        self._unfiltered = whole
        self.paths, self.routes = paths, routes
        self.profile: Profile = paths.profile
        self.measure = paths.measure
        self.rows = {row.name: row for row in routes}
        self._scopes: dict[tuple[str, str], Scope] = {}

    @property
    def is_filtered(self) -> bool:
        return self._unfiltered is not self.profile

    @cached_property
    def whole(self) -> Evidence:
        """Before any filter: what held a route up is seldom that route's own."""
        whole = self._unfiltered
        return Evidence(Paths(whole, self.measure), route_rows(whole), whole) if self.is_filtered else self

    @property
    def knows_waits(self) -> bool:
        return self.measure == "wall"

    @cached_property
    def _labels_by_scope(self) -> dict[tuple[str, str], list[Label]]:
        found = defaultdict(list)
        for label in self.paths.by_label:
            found[label.activity, label.route].append(label)
        return dict(found)

    def _paths_in(self, activity: str, route: str) -> Iterator[int]:
        labels = self._labels_by_scope.get((activity, route), ())
        return chain.from_iterable(map(self.paths.by_label.__getitem__, labels))

    @cached_property
    def _own_by_scope(self) -> dict[tuple[str, str], Amounts]:
        parts = defaultdict(list)
        for (label, _), own in zip(self.paths.nodes.keys, self.paths.nodes.own_by_key(), strict=True):
            parts[label.activity, label.route].append(own)
        return {scope: Amounts.sum(amounts) for scope, amounts in parts.items()}

    @cached_property
    def _idleness(self) -> Idleness:
        return Idleness(self.paths)

    def _scope(self, activity: str, row: RouteRow | None) -> Scope:
        key = (activity, row.name if row else "")
        if key not in self._scopes:
            own = self._own_by_scope.get(key, model.NOTHING)
            pieces = self.paths.pieces_of(self._paths_in(*key))
            side_by_side = 0
            if row is None or row.is_stream:
                pieces = [piece for piece in pieces if piece.waits_on is None or not self._idleness.is_idle(piece.path)]
                whole, weight = sum(piece.time for piece in pieces), 1.0
            else:
                # A sampler misses what a coroutine awaits. Threads that work side by side can exceed the latency.
                whole = own[self.measure]
                if self.knows_waits and row.name in self.profile.job_times:
                    pieces, dropped = self._with_jobs_for_waits(pieces, self.profile.job_times[row.name])
                    whole -= dropped
                if self.knows_waits and row.split:
                    # The stacks lack the wait to begin, and still have the queueing that tracing caused.
                    whole += row.queued + row.split.gil - own["queue"] - own["gil"]
                pieces, running = hangs.without_running(self.paths, row.name, pieces, whole - row.waited)
                whole = max(whole - running, row.waited if self.profile.sample_interval else 0)
                weight = min(row.waited / whole, 1) if whole else 0
                # Queues and the interpreter's pauses are timed for each unit, so any surplus is in the stacks.
                timed = row.queued + row.split.gil + row.split.gc if self.knows_waits and row.split else 0
                if timed < row.waited < whole:
                    weight = (row.waited - timed) / (whole - timed)
                    whole = round(row.waited / weight)
                if self.knows_waits and (share := self._busy_shares.get(row.name, 1)) < NEARLY_ALL:
                    weight, side_by_side = weight * share, round(row.waited * share)
            no_core = round(sum(piece.core for piece in pieces) * weight)
            pieces = [rest for piece in pieces if (rest := piece.with_a_core()).time > 0] if no_core else pieces
            self._scopes[key] = Scope(activity, row, pieces, whole, weight, side_by_side, no_core)
        return self._scopes[key]

    def _with_jobs_for_waits(self, pieces: list[Piece], job_time: int) -> tuple[list[Piece], int]:
        """What a pool's processes did takes the place of the wait for them. Also returns the time that this drops."""
        jobs: list[Piece] = []
        waited: list[Piece] = []
        rest: list[Piece] = []
        for piece in pieces:
            in_pool = self.paths.nodes[piece.path].label.process not in self.paths.serving_processes
            (jobs if in_pool else waited if piece.waits_on in (waits.CHILD, *waits.FOR_OTHERS) else rest).append(piece)
        # Jobs that ran side by side, or that nobody waited for, have more time than the wait.
        covered = min(total(waited), job_time)
        rest += [piece.scaled(covered / job_time) for piece in jobs if covered]
        rest += [piece.scaled(1 - covered / total(waited)) for piece in waited]
        return [piece for piece in rest if piece.time > 0], total(pieces) - total(rest)

    @cached_property
    def _user_routes(self) -> dict[Function, set[str]]:
        """The routes that each of the user's functions ran for."""
        found = defaultdict(set)
        for label, function, _, _ in self._unfiltered.calls:
            if label.route and self.paths.is_user_code(function):
                found[function].add(label.route)
        return dict(found)

    @cached_property
    def _routes_with_user_code(self) -> set[str]:
        return set().union(*self._user_routes.values())

    def is_middleware(self, function: Function) -> bool:
        """Whether it lies on the way to most routes, and so says nothing about one."""
        count = len(self._user_routes.get(function, ()))
        return count > MOST * max(SEVERAL, len(self._routes_with_user_code))

    @cached_property
    def _busy_shares(self) -> dict[str, float]:
        """A browser fetches a framework's own files side by side, so one person sits through several at once."""
        if not self._unfiltered.ran_user_code:
            return {}
        return busy_shares(self.profile, {row.name for row in self.routes} - self._routes_with_user_code)

    def of_route(self, row: RouteRow) -> Scope:
        return self._scope(model.REQUESTS, row)

    def of_activity(self, activity: str) -> Scope:
        return self._module_bodies if activity == model.IMPORTS else self._scope(activity, None)

    @cached_property
    def _module_bodies(self) -> Scope:
        """What the user's modules did as they were imported, without the imports that they made."""
        nodes = self.paths.nodes
        is_users = [self.paths.is_user_code(function) for _, function in nodes.keys]
        imports = [is_importer(function) for _, function in nodes.keys]
        inside: set[int] = set()
        for path in sorted(self._paths_in(model.IMPORTS, "")):
            key = nodes.key_of[path]
            if is_users[key] or (nodes.parents[path] in inside and not imports[key]):
                inside.add(path)
        whole = self._own_by_scope.get((model.IMPORTS, ""), model.NOTHING)[self.measure]
        return Scope(model.IMPORTS, None, self.paths.pieces_of(sorted(inside)), whole, 1)

    def calls_of(self, function: Function, scope: Scope) -> int:
        """0 where they were not counted."""
        if not self.profile.counts_calls or function in self.profile.resumable:
            return 0
        return self._calls[scope.activity, scope.route, function]

    @cached_property
    def _calls(self) -> Counter[tuple[str, str, Function]]:
        calls: Counter[tuple[str, str, Function]] = Counter()
        for label, function, cost, _ in self.profile.calls:
            if label.activity != model.IMPORTS or self.paths.is_user_code(function):
                calls[label.activity, label.route, function] += cost.calls
        return calls

    def calls_between(self, caller: Function, callee: Function, scope: Scope) -> int:
        """0 where they were not counted."""
        counted = self.profile.counts_calls and callee not in self.profile.resumable
        return self._edges[scope.route, caller, callee] if counted else 0

    @cached_property
    def _edges(self) -> Counter[tuple[str, Function, Function]]:
        calls: Counter[tuple[str, Function, Function]] = Counter()
        for label, caller, callee, cost in self.profile.edges:
            if label.route and self.paths.is_user_code(caller):
                calls[label.route, caller, callee] += cost.calls
        return calls

    def is_users(self, function: Function | None) -> bool:
        return function is not None and self.paths.is_user_code(function)

    def handler_of(self, route: str) -> Handler | None:
        """The user's function that answers the route."""
        if named := self.profile.handlers.get(route) or self.profile.handlers.get(route.partition(" [")[0]):
            return named if self.is_users(named.function) else None
        # Under a framework that names none, it is the costliest that ran for this route alone.
        own = [
            (cost.total[self.measure], function)
            for label, function, cost, _ in self.profile.calls
            if label.route == route and self._user_routes.get(function) == {route} and not function.name.endswith(">")
        ]
        return Handler(max(own)[1], max(own)[1].line) if own else None
