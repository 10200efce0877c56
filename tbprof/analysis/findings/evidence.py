"""What detectors work from: a profile, and its time by route and by activity, each worked out once."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from tbprof import model
from tbprof.analysis import blame
from tbprof.analysis.blame import Cause
from tbprof.analysis.findings.finding import Finding
from tbprof.analysis.idle import Idleness
from tbprof.analysis.paths import Paths, Piece
from tbprof.analysis.routes import RouteRow, busy_shares
from tbprof.model import Amounts, Function, Label, Profile

MILLISECONDS = 1_000_000
# People take a response within this for instant, so a fault that costs less in a whole run is not worth an alarm.
NOTICEABLE = 100 * MILLISECONDS
_LARGE_SHARE, _SMALL_SHARE = 0.2, 0.05
_APART = 0.8  # units that cover less than this share of their summed time ran side by side
_SEVERAL_ROUTES = 3


class Scope(NamedTuple):
    """The time of one route, or of one activity outside any."""

    activity: str
    row: RouteRow | None
    pieces: list[Piece]
    own: Amounts  # all of its stacks', with the GIL's and the collector's
    whole: int  # what shares are of
    weight: float  # turns a piece's time into the time that people waited
    side_by_side: int = 0  # if its units count as one wait where they overlap, the length of that wait

    @property
    def route(self) -> str:
        return self.row.name if self.row else ""


class Evidence:
    def __init__(self, paths: Paths, routes: Sequence[RouteRow], whole: Profile) -> None:
        self.whole = whole  # the profile before any filter
        self.paths, self.routes = paths, routes
        self.profile: Profile = paths.profile
        self.measure = paths.measure
        self.rows = {row.name: row for row in routes}
        self._scopes: dict[tuple[str, str], Scope] = {}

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
                if self.knows_waits and row.split:
                    # The stacks lack the wait to begin, and still have the queueing that tracing caused.
                    whole += row.queued + row.split.gil - own["queue"] - own["gil"]
                whole = max(whole, row.waited if self.profile.sample_interval else 0)
                weight = min(row.waited / whole, 1) if whole else 0
                if self.knows_waits and (share := self._busy_shares.get(row.name, 1)) < _APART:
                    weight, side_by_side = weight * share, round(row.waited * share)
            self._scopes[key] = Scope(activity, row, pieces, own, whole, weight, side_by_side)
        return self._scopes[key]

    @cached_property
    def _user_routes(self) -> dict[Function, set[str]]:
        """The routes that each of the user's functions ran for."""
        found = defaultdict(set)
        for label, function, _, _ in self.whole.calls:
            if label.route and self.paths.is_user_code(function):
                found[function].add(label.route)
        return dict(found)

    @cached_property
    def _routes_with_user_code(self) -> set[str]:
        return set().union(*self._user_routes.values())

    def is_middleware(self, function: Function) -> bool:
        """Whether it lies on the way to most routes, and so says nothing about one."""
        count = len(self._user_routes.get(function, ()))
        return count >= _SEVERAL_ROUTES and 2 * count > len(self._routes_with_user_code)

    @cached_property
    def _busy_shares(self) -> dict[str, float]:
        """A browser fetches a framework's own files side by side, so one person sits through several at once."""
        if not self.whole.ran_user_code:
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
        imports = [function.path.startswith("<frozen importlib") for _, function in nodes.keys]
        inside: set[int] = set()
        for path in sorted(self._paths_in(model.IMPORTS, "")):
            key = nodes.key_of[path]
            if is_users[key] or (nodes.parents[path] in inside and not imports[key]):
                inside.add(path)
        whole = self._own_by_scope.get((model.IMPORTS, ""), model.NOTHING)[self.measure]
        return Scope(
            model.IMPORTS, None, self.paths.pieces_of(sorted(inside)), Amounts({self.measure: whole}), whole, 1
        )

    def causes(self, scope: Scope, pieces: Sequence[Piece]) -> list[Cause]:
        """The functions that have a large share of the scope among these pieces."""
        found = blame.causes(self.paths, pieces, _LARGE_SHARE * scope.whole)
        mostly_queued = scope.row and self.knows_waits and 2 * scope.row.queued > scope.row.total
        if not mostly_queued and not any(self.paths.is_user_code(cause.function) for cause in found):
            users = [piece for piece in pieces if self.paths.user_trails[piece.path]]
            # The user can change only their own code, so its costliest part is named even where it is smaller.
            found += blame.causes(self.paths, users, _SMALL_SHARE * scope.whole, libraries=False)[:1]
        return found

    def blames_user(self, finding: Finding) -> bool:
        return finding.function is not None and self.paths.is_user_code(finding.function)

    def work_of(self, label: Label) -> list[Piece]:
        """What the threads of that role did on the cpu, for that route or activity."""
        return [piece for piece in self.paths.pieces_of(self.paths.by_label.get(label, ())) if piece.waits_on is None]

    def time_in(self, row: RouteRow, path: str, name: str) -> int:
        """The time that people waited, on this route, for the user's function of that name and what it called."""
        scope, trails = self.of_route(row), self.paths.user_trails
        inside = (p.time for p in scope.pieces if any((f.path, f.name) == (path, name) for f in trails[p.path]))
        return round(sum(inside) * scope.weight)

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
