"""Profile: the one in-memory form of every recording."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tbprof.model.answers import Answer, Handler, Outbound
from tbprof.model.calls import (
    BACKGROUND,
    IMPORTS,
    INIT,
    TEMPLATE_LINE,
    Call,
    Edge,
    Function,
    Label,
    LineTime,
    Listing,
    StackNode,
)
from tbprof.model.clock import WallClock
from tbprof.model.long_runs import Hang, RouteTotal, Steps, Url, Window
from tbprof.model.measures import CLOCKS, Clock
from tbprof.model.memory import Heap, Holding
from tbprof.model.queues import Hold, Overload
from tbprof.model.units import GilWait, KeptUnit, Query, Stall, Unit, Units

_USUAL_LIBRARY = re.compile(r"/lib(64)?/python\d\.\d+t?/")


class Event(NamedTuple):
    """A moment or a span on the timeline, other than a request."""

    kind: str  # "startup", "loading", "gc"; from tbprof.profiler: "task", "frame", "event", "counter", "marker"
    name: str
    process: int
    thread_id: int
    start: int
    duration: int = 0
    domain: str = ""
    value: float = 0  # a counter's new value; the number of objects that a collection freed
    scope: str = ""  # a marker's


class Resident(NamedTuple):
    """A process's resident memory at one moment."""

    process: int
    start: int
    size: int


@dataclass
class Process:
    pid: int
    parent: int
    command: str
    profiled: bool = False
    complete: bool = False  # its recording was closed in good order
    served: bool = False
    cpu: int | None = None
    peak_memory: int | None = None  # bytes
    threads: dict[str, int] = field(default_factory=dict)  # role -> threads started
    thread_roles: dict[int, str] = field(default_factory=dict)  # thread id -> role, for the timeline


class Note(NamedTuple):
    """Something that the recording knows about its own limits, in words for the reader."""

    topic: str
    text: str


class KnownServer(NamedTuple):
    """What tbprof launched, where it knew that to be a server."""

    name: str
    advice: str  # on how to give it requests


class Peer(NamedTuple):
    """What the program is waiting for whenever it waits inside `package`."""

    package: str
    name: str
    advice: str


@dataclass
class Profile:
    mode: str
    measures: tuple[str, ...]  # of calls, edges and stacks. Reports show the first unless told otherwise
    target: str = ""
    source: str = ""  # the folder or file this was loaded from
    runs: tuple[str, ...] = ()  # the same, for each of several that were merged
    again: tuple[str, ...] = ()  # the arguments that give another recording command the same target and traffic
    traffic: str = ""  # the option that sent requests: "tour", "replay" or "drive"
    started: float = 0.0  # seconds since the epoch
    clock: WallClock | None = None  # gives each moment its time of day
    elapsed: int | None = None
    window: Window | None = None  # None for the whole of its recording
    earlier: Profile | None = None  # the totals of all that came before the window, in a long run
    route_totals: list[RouteTotal] = field(default_factory=list)  # of units that are not in `units`
    warm_routes: set[str] = field(default_factory=set)  # had their first call before the window
    exit_code: int | None = None  # negative for a signal
    stopped: bool = False  # tbprof, or a signal that it saw, ended the run
    live: bool = False
    newest: bool = False  # of the recordings in its folder
    known_server: KnownServer | None = None
    labelled: bool = True  # it knows processes, threads, activities and routes, as a pstats file does not
    states_clock: bool = True  # if not, its times go by the name of "wall"
    counted: bool = True  # its engine saw calls, and not just what they left behind
    sample_interval: int = 0  # the mean time between a sampler's samples. It counts no calls
    corrected: bool | None = None  # whether the cost of tracing is out of the times. None if no calls were traced
    call_overhead: int = 0  # what tracing adds to the times shown, per call
    library_roots: tuple[str, ...] = ()  # the standard library's folders
    script_folders: tuple[str, ...] = ()  # the interpreters', where installers put scripts
    user_packages: tuple[str, ...] = ()  # installed packages that count as the user's code
    resumable: set[Function] = field(default_factory=set)  # generators whose every resumption counts as a call
    coroutines: set[Function] = field(default_factory=set)
    wrappers: dict[Function, int] = field(default_factory=dict)  # with the line that calls what they were given
    # By a compiled template's path: for each of its lines, the line of Python at which that begins.
    template_lines: dict[str, list[tuple[int, int]]] = field(default_factory=dict)
    calls: list[Call] = field(default_factory=list)
    edges: list[Edge] = field(default_factory=list)
    stacks: Sequence[StackNode] = field(default_factory=list)  # only where they add up to `calls` exactly
    # True stacks: `stacks` itself, or a sample beside `calls`. Perhaps millions, packed in a StackTable.
    paths: Sequence[StackNode] = field(default_factory=list)
    # Of the own time of functions that waited outside units, the share that was idle. Analysis fills it in.
    idle_shares: dict[tuple[Label, Function], float] = field(default_factory=dict)
    path_measures: tuple[str, ...] = ()
    steps: list[Steps] = field(default_factory=list)  # of each process: `paths` over time
    units: Sequence[Unit] = field(default_factory=list)  # perhaps millions, packed in Units: never copy them all
    kept_units: list[KeptUnit] = field(default_factory=list)
    hangs: list[Hang] = field(default_factory=list)
    keeps_urls: bool = False
    urls: list[Url] = field(default_factory=list)
    stalls: list[Stall] = field(default_factory=list)
    gil_waits: list[GilWait] = field(default_factory=list)
    holds: list[Hold] = field(default_factory=list)
    overload: Overload | None = None
    queries: list[Query] = field(default_factory=list)
    answers: list[Answer] = field(default_factory=list)
    handlers: dict[str, Handler] = field(default_factory=dict)  # by route
    outbound: list[Outbound] = field(default_factory=list)
    job_times: Counter[str] = field(default_factory=Counter)  # by route: how long pools' processes ran, as traced
    events: list[Event] = field(default_factory=list)
    collections_left_out: int = 0  # of `events`: the shortest, where there were very many
    resident: list[Resident] = field(default_factory=list)
    holdings: list[Holding] = field(default_factory=list)
    heaps: list[Heap] = field(default_factory=list)
    line_times: list[LineTime] = field(default_factory=list)  # one line can have several
    listings: list[Listing] = field(default_factory=list)
    processes: list[Process] = field(default_factory=list)
    peers: list[Peer] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)

    @property
    def clocks(self) -> tuple[Clock, ...]:
        return tuple(clock for clock in CLOCKS if clock in self.measures)

    @property
    def counts_calls(self) -> bool:
        return self.counted and not self.sample_interval

    @property
    def served(self) -> bool:
        return any(process.served for process in self.processes)

    @property
    def unit_samples(self) -> Sequence[Unit]:
        """At least one unit for each mix of process, thread, route, kind and outcome."""
        return self.units.samples if isinstance(self.units, Units) else self.units

    @property
    def unit_count(self) -> int:
        return len(self.units) + sum(total.sums["units"] for total in self.route_totals)

    @property
    def whole_elapsed(self) -> int | None:
        """With the time that is only in the totals."""
        return self.elapsed and self.elapsed + ((self.earlier and self.earlier.elapsed) or 0)

    @property
    def failed(self) -> bool:
        return bool(self.exit_code) and not self.stopped

    @property
    def ran_user_code(self) -> bool:
        """After start-up. The body of a script that only starts a server does not count."""
        working = {
            function
            for label, function, _, _ in self.calls
            if label.activity not in (IMPORTS, INIT) and (function.name != "<module>" or label.activity != BACKGROUND)
        }
        return any(map(self.is_user_code, working))

    def line_in_source(self, function: Function, line: int) -> int:
        """The line to show for one that ran, or for 0 if none is known. A template may have none to show."""
        if function.name == TEMPLATE_LINE:
            return function.line
        if function.path not in self.template_lines:
            return 0 if function.is_template else line or function.line
        begun = (source for source, python in reversed(self.template_lines[function.path]) if python <= line)
        return next(begun, 0)

    def in_standard_library(self, function: Function) -> bool:
        path = function.path
        if function.is_builtin or path.startswith("<"):
            return True
        if "-packages/" in path:
            return False
        return path.startswith(self.library_roots) if self.library_roots else bool(_USUAL_LIBRARY.search(path))

    def is_user_code(self, function: Function) -> bool:
        # Nobody edits a copy of a library, or what protoc wrote.
        if self.in_standard_library(function) or "/_vendor/" in function.path or function.path.endswith("_pb2.py"):
            return False
        if "-packages/" in function.path:
            module = function.file.removesuffix(".py").replace("/", ".") + "."
            return any(module.startswith(package + ".") for package in self.user_packages)
        # An installer wrote the scripts in bin/, which only call into a package, and the templates in share/.
        folder, _, name = function.path.rpartition("/")
        if folder in self.script_folders or ("/share/" in folder and not name.endswith(".py")):
            return False
        return "." in name or not folder.endswith("/bin")
