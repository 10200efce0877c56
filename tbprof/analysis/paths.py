"""A profile's true stacks, read for the diagnosis: whose code each one is in, and whether it worked or waited."""

from __future__ import annotations

from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property
from heapq import heapify, heappop, heappush
from itertools import compress, repeat
from operator import attrgetter, ne
from typing import NamedTuple, TypeVar

from tbprof import model
from tbprof.analysis import waits
from tbprof.analysis.machine_load import MachineLoad
from tbprof.analysis.stacks import estimate_stacks
from tbprof.model import Amounts, Function, Label, Profile
from tbprof.model.columns import Column
from tbprof.model.stack_table import StackTable

T = TypeVar("T")
Trail = tuple[Function, ...]  # some of a stack's functions, the outermost first, each once

# Where a framework picks the view. The user's code above is middleware, which passes the time on and does not cause it.
_DISPATCHERS = {
    "django/core/handlers/base.py": ("BaseHandler._get_response", "BaseHandler._get_response_async"),
    "flask/app.py": ("Flask.wsgi_app",),
    "starlette/routing.py": ("Router.__call__",),
}
# Outside any unit, the user's code above these only started the server.
_SERVING_LOOPS = {
    "asyncio/base_events.py": ("BaseEventLoop.run_forever",),
    "asyncio/runners.py": ("run", "Runner.run"),
    "socketserver.py": ("BaseServer.serve_forever",),
}
# Like the standard library, these only carry out what another library asked for.
_PLUMBING = ("anyio/", "asgiref/", "eventlet/", "gevent/", "starlette/concurrency.py")
# And these only carry out what a template says.
_TEMPLATE_ENGINES = ("django/template/", "jinja2/", "markupsafe/")
_COMPREHENSIONS = ("<listcomp>", "<dictcomp>", "<setcomp>", "<genexpr>")
_MAIN_ASKER = 2 / 3


class Piece(NamedTuple):
    """The time that one stack spent in one way."""

    path: int  # index into Paths.nodes
    time: int
    waits_on: str | None = None  # in the words of `waits`; None for work
    unexplained: int = 0  # the part of the time that the machine's other load may account for
    core: int = 0  # the part that is known to be a wait for a core. After `with_a_core`, it is no longer in the time

    def scaled(self, share: float) -> Piece:
        path, time, waits_on, unexplained, core = self
        return Piece(path, round(time * share), waits_on, round(unexplained * share), round(core * share))

    def with_a_core(self) -> Piece:
        return (
            self._replace(time=self.time - self.core, unexplained=self.unexplained - self.core) if self.core else self
        )


def total(pieces: Iterable[Piece]) -> int:
    return sum(map(attrgetter("time"), pieces))


def share_on_cpu(work: Sequence[Piece]) -> float:
    return 1 - sum(piece.unexplained for piece in work) / (total(work) or 1)


def is_importer(function: Function) -> bool:
    return function.path.startswith("<frozen importlib")


def is_template_engine(function: Function) -> bool:
    return function.file.startswith(_TEMPLATE_ENGINES)


def is_inline(function: Function) -> bool:
    """Whether its author takes it for a part of the function around it."""
    return function.name.rpartition(".")[2].partition("#")[0] in _COMPREHENSIONS


def off_cpu(own: Amounts) -> int:
    """The wall time that neither work, the collector, the GIL nor a queue accounts for."""
    return max(own["wall"] - max(own["cpu"], own["gc"]) - own["gil"] - own["queue"], 0)


def _starts_afresh(label: Label, function: Function) -> bool:
    name, file = function.name, function.file
    is_serving = label.activity in (model.INIT, model.BACKGROUND) and name in _SERVING_LOOPS.get(file, ())
    return is_serving or name in _DISPATCHERS.get(file, ())


class Trails:
    """For each stack, those of its functions that pass a test. Recursion is folded.

    Many stacks share one trail object, so code that groups a great many can go by its `id` first.
    """

    def __init__(self, paths: Paths, counts: Callable[[Function], bool]) -> None:
        self._paths, self._counts = paths, cache(lambda function: counts(function) and not is_inline(function))
        self._effects: dict[int, Trail | None] = {}  # by key: what it adds to a trail, or None if it begins a new one
        self._extended: dict[tuple[int, int], Trail] = {}  # by the id of a trail and a key

    @cached_property
    def _known(self) -> list[Trail | None]:
        return [*repeat(None, len(self._paths.nodes)), ()]  # the last is that of the roots' caller

    def _step(self, trail: Trail, key: int) -> Trail:
        if key not in self._effects:
            label, function = self._paths.nodes.keys[key]
            self._effects[key] = None if _starts_afresh(label, function) else (function,) * self._counts(function)
        if not (added := self._effects[key]):
            return () if added is None else trail
        if (longer := self._extended.get(step := (id(trail), key))) is None:
            place = trail.index(added[0]) if added[0] in trail else len(trail)
            longer = self._extended[step] = trail[:place] + trail[place + 1 :] + added
        return longer

    def __getitem__(self, path: int) -> Trail:
        known = self._known
        if (trail := known[path]) is not None:
            return trail
        missing, callers, key_of = [path], self._paths.callers, self._paths.nodes.key_of
        while (trail := known[path := callers[path]]) is None:
            missing.append(path)
        wrappers = self._paths.passing_lines
        for path in reversed(missing):
            if wrappers and trail and key_of[callers[path]] in wrappers:
                trail = self._past_wrapper(trail, path)
            trail = known[path] = self._step(trail, key_of[path])
        return trail

    def _past_wrapper(self, trail: Trail, path: int) -> Trail:
        """A wrapper answers for its own work, and not for that of the function which it was given."""
        nodes, caller = self._paths.nodes, self._paths.callers[path]
        passes_on = nodes.details(path).site in (0, self._paths.passing_lines[nodes.key_of[caller]])
        if not passes_on or trail[-1] != nodes.function(caller):
            return trail
        return self._extended.setdefault((id(trail), -1), trail[:-1])


class Paths:
    def __init__(self, profile: Profile, measure: str) -> None:
        self.profile, self.measure = profile, measure
        self.estimated = not profile.paths
        self.nodes = StackTable.of(profile.paths or estimate_stacks(profile, measure))
        self._knows_cpu = "cpu" in profile.path_measures
        self.is_user_code = cache(profile.is_user_code)
        self.user_trails = Trails(self, self.is_user_code)
        self.template_trails = Trails(self, lambda function: function.is_template)
        self.library_trails = Trails(self, self._can_stand_for_a_library)
        self.whole_trails = Trails(self, lambda function: not is_importer(function))
        self.is_importing = self.inherited(lambda above, path: above or is_importer(self.nodes.function(path)), False)

    def _can_stand_for_a_library(self, function: Function) -> bool:
        is_plumbing = function.file.startswith(_PLUMBING) or is_template_engine(function)
        return not (is_plumbing or self.profile.in_standard_library(function))

    def inherited(self, step: Callable[[T, int], T], start: T) -> Callable[[int], T]:
        """What `step(the caller's value, path)` makes of each stack, worked out once. A root's caller has `start`."""
        known = {-1: start}

        def value_of(path: int) -> T:
            missing, callers = [], self.callers
            while path not in known:
                missing.append(path)
                path = callers[path]
            value = known[path]
            for path in reversed(missing):
                value = known[path] = step(value, path)
            return value

        return value_of

    def totals(self, pieces: Iterable[Piece]) -> dict[int, int]:
        """The time of these pieces on each stack that leads to one."""
        found: dict[int, int] = defaultdict(int)
        for piece in pieces:
            found[piece.path] += piece.time
        # A callee has a higher number than its caller, unless it was handed to another thread.
        growth, pending, callers = dict(found), [-path for path in found], self.callers
        heapify(pending)
        while pending:
            time = growth.pop(path := -heappop(pending))
            if (caller := callers[path]) >= 0:
                if caller not in growth:
                    heappush(pending, -caller)
                growth[caller] = growth.get(caller, 0) + time
                found[caller] += time
        return dict(found)

    @cached_property
    def by_label(self) -> dict[Label, Sequence[int]]:
        found = {label: array("i") for label in dict.fromkeys(label for label, _ in self.nodes.keys)}
        appends = [found[label].append for label, _ in self.nodes.keys]
        for path, key in enumerate(self.nodes.key_of):
            appends[key](path)
        return dict(found)

    @cached_property
    def passing_lines(self) -> dict[int, int]:
        """By the key of a wrapper."""
        wrappers = self.profile.wrappers
        return {key: wrappers[function] for key, (_, function) in enumerate(self.nodes.keys) if function in wrappers}

    @cached_property
    def keys_by_function(self) -> dict[Function, list[int]]:
        found = defaultdict(list)
        for key, (_, function) in enumerate(self.nodes.keys):
            found[function].append(key)
        return dict(found)

    def under(self, wanted: Callable[[Label], bool]) -> list[int]:
        return [path for label, paths in self.by_label.items() if wanted(label) for path in paths]

    @cached_property
    def _inner_parents(self) -> Column:
        """The frames that were entered for another activity are the server's way to this work, and give -1."""
        by_key = [label.activity for label, _ in self.nodes.keys]
        activities = list(map(by_key.__getitem__, self.nodes.key_of))
        pairs = zip(self.nodes.parents, activities, strict=True)
        return array("i", (parent if activities[parent] == activity else -1 for parent, activity in pairs))

    def _parent(self, path: int) -> int:
        return self._inner_parents[path]

    def _parents(self, path: int) -> Iterator[int]:
        while path >= 0:
            yield path
            path = self._parent(path)

    def _waits_for_others(self, path: int, *also: str) -> bool:
        frames = map(self.nodes.function, self._parents(path))
        return waits.waits_on(self._until_user_code(frames)) in (*waits.FOR_OTHERS, *also)

    def _handed_off(self, paths: list[int]) -> Iterator[tuple[int, int]]:
        """The roots of a route's stacks that ran for one waiting stack, on another thread or task, with that stack."""
        nodes = self.nodes
        askers = Counter(
            {p: overlap for p in paths if (overlap := nodes.details(p).overlap) and self._waits_for_others(p)}
        )
        if not askers:
            return
        ((asker, waited),) = askers.most_common(1)
        above_asker = set(self._parents(asker))
        if waited < _MAIN_ASKER * askers.total() or not any(self.is_user_code(nodes[p].function) for p in above_asker):
            return
        roots: dict[int, int] = {}
        times: Counter[int] = Counter()
        for path in sorted(paths):
            roots[path] = roots.get(self._parent(path), path)
            times[roots[path]] += nodes.own["wall"][path]
        for root, time in times.items():
            apart = nodes[root].label.thread != nodes[asker].label.thread
            is_task = (
                nodes[root].function in self.profile.coroutines and nodes[asker].function in self.profile.coroutines
            )
            if (apart or is_task) and self._parent(root) < 0 and root not in above_asker and time <= 2 * waited:
                yield root, asker

    @cached_property
    def callers(self) -> Column:
        """Within each node's activity, or -1. Work that was handed to a pool or a task is called by who waited."""
        by_route: dict[tuple[int, str], list[int]] = defaultdict(list)
        for label, paths in self.by_label.items():
            if label.route:
                by_route[label.process, label.route] += paths
        callers = self._inner_parents[:]
        for paths in by_route.values():
            for root, asker in self._handed_off(paths):
                callers[root] = asker
        for route in self.profile.job_times:
            for root, asker in self._sent_to_a_pool(route):
                callers[root] = asker
        return callers

    @cached_property
    def serving_processes(self) -> set[int]:
        return {unit.process for unit in self.profile.unit_samples}

    def _sent_to_a_pool(self, route: str) -> Iterator[tuple[int, int]]:
        """The roots of the route's stacks in other processes, with the stack that waited longest for them."""
        served = self.under(lambda label: label.route == route and label.process in self.serving_processes)
        asker = max(served, key=self.nodes.column("wall").__getitem__, default=None)
        if asker is not None and self._waits_for_others(asker, waits.CHILD):
            jobs = self.under(lambda label: label.route == route and label.process not in self.serving_processes)
            yield from ((root, asker) for root in jobs if self._parent(root) < 0)

    def caller(self, path: int) -> int:
        return self.callers[path]

    def upwards(self, path: int) -> Iterator[int]:
        """The node and its callers."""
        callers = self.callers
        while path >= 0:
            yield path
            path = callers[path]

    def stack(self, path: int) -> tuple[Function, ...]:
        """From the thread's root."""
        functions = []
        while path >= 0:
            functions.append(self.nodes.function(path))
            path = self.nodes.parents[path]
        return tuple(reversed(functions))

    def _until_user_code(self, frames: Iterable[Function]) -> Iterator[Function]:
        for function in frames:
            if self.is_user_code(function):
                return
            yield function

    @cached_property
    def load(self) -> MachineLoad:
        return MachineLoad(self.nodes)

    @property
    def slowdown(self) -> float:
        return self.load.slowdown

    def waits_on(self, path: int) -> str | None:
        """What the stack's time off the cpu was for. None if nothing says that it waited."""
        node = self.nodes[path]
        surely = waits.always_waits_on(node.function) is not None
        surely = surely or (self._knows_cpu and (node.own["awaiting"] > 0 or self.load.cannot_explain(node)))
        if not (surely or waits.is_embedded_database(node.function)):
            return None
        frames = map(self.nodes.function, self.upwards(path))
        return waits.waits_on(self._until_user_code(frames))

    def pieces(self, amounts: Iterable[tuple[int, Amounts]]) -> list[Piece]:
        """Queues, the GIL and collections are left out: the function that they fell in did not cause them."""
        found = []
        for path, own in amounts:
            time = own[self.measure]
            if not time:
                continue
            if self.measure != "wall":
                found.append(Piece(path, time - own["gc"] * (self.measure == "cpu")))
                continue
            if not self._knows_cpu:
                found.append(Piece(path, time, self.waits_on(path)))
                continue
            work, lost = max(own["cpu"] - own["gc"], 0), off_cpu(own)
            # To the code that asks, a database inside the process is no different from one outside.
            embedded = waits.is_embedded_database(self.nodes[path].function)
            kind = waits.DATABASE if embedded else self.waits_on(path) if lost else None
            doubtful = kind == waits.UNKNOWN and not own["awaiting"]
            core = min(own["core"], lost)
            if kind is None or embedded:
                found.append(Piece(path, work + lost, kind, lost, core))
            else:
                wait = lost - core
                found += [Piece(path, work + core, None, core, core), Piece(path, wait, kind, wait * doubtful)]
        return [piece for piece in found if piece.time > 0]

    @cached_property
    def _work_alone(self) -> Column:
        """The time of each node that was on the cpu throughout, which most are, and -1 for the others."""
        nodes = self.nodes
        times, cpu, every = nodes.column(self.measure), nodes.column("cpu"), range(len(nodes))
        embedded = [waits.is_embedded_database(function) for _, function in nodes.keys]
        alone = times[:]
        for mixed in (map(ne, times, cpu), nodes.column("gc"), map(embedded.__getitem__, nodes.key_of)):
            for path in compress(every, mixed):
                alone[path] = -1
        return alone

    def pieces_of(self, paths: Iterable[int]) -> list[Piece]:
        found, alone = [], self._work_alone
        for path in paths:
            if (time := alone[path]) > 0:
                found.append(Piece(path, time))
            elif time:
                found += self.pieces([(path, self.nodes[path].own)])
        return found

    def waits_of(self, paths: Iterable[int]) -> list[Piece]:
        alone = self._work_alone
        return [p for p in self.pieces_of(path for path in paths if alone[path] < 0) if p.waits_on is not None]
