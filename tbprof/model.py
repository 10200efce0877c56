"""Profile: the one in-memory form of every recording.

Times are integer nanoseconds, and moments count from the start of the run. What an engine cannot know stays empty.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Clock = Literal["wall", "cpu"]
NANOSECONDS = 1_000_000_000
BUILTIN_FILE = "~"

IMPORTS = "imports"
INIT = "init"
LOADING = "loading"
REQUESTS = "requests"
BACKGROUND = "background"
MAIN = "main"  # the main thread of a process that never serves
ACTIVITIES = (IMPORTS, INIT, LOADING, REQUESTS, BACKGROUND, MAIN)


class Function(NamedTuple):
    name: str
    file: str  # as shown: without its runfiles, site-packages or stdlib prefix
    line: int
    path: str  # as the interpreter knew it

    @classmethod
    def builtin(cls, name: str) -> Function:
        return cls(name, BUILTIN_FILE, 0, BUILTIN_FILE)

    @property
    def is_builtin(self) -> bool:
        return self.path == BUILTIN_FILE

    @property
    def short_name(self) -> str:
        """Enough to know it by in a sentence, such as "data_compat.migrate_event" or "list.append"."""
        if self.is_builtin:
            method = re.fullmatch(r"<method '(\w+)' of '(?:.*\.)?(\w+)' objects>", self.name)
            plain = self.name.removeprefix("<built-in method ").removeprefix("builtins.").removesuffix(">")
            return f"{method[2]}.{method[1]}" if method else plain
        module = self.file.removesuffix(".py").removesuffix("/__init__")
        if self.name == "<module>":
            return module.replace("/", ".")
        name = self.name.replace(".<locals>", "")
        return name if "." in name or module.startswith("<") else f"{module.rpartition('/')[2]}.{name}"

    def __str__(self) -> str:
        """The spelling that pstats uses."""
        if not self.is_builtin:
            return f"{self.file}:{self.line}({self.name})"
        return f"{{{self.name[1:-1]}}}" if self.name.startswith("<") else self.name


# Samplers see no C calls, so a sample taken on a line that waits ends in this frame.
WAITING = Function.builtin("(waiting)")


class Label(NamedTuple):
    """Who did a piece of work, and what for."""

    process: int
    thread: str  # a role, shared by all threads that do the same job
    activity: str
    route: str = ""  # "GET /data/runs", when the activity is REQUESTS


@dataclass(slots=True)
class Cost:
    """What one function, or one call edge, cost. "Self" leaves callees out and "total" includes them."""

    calls: int = 0
    primitive: int = 0  # calls made while the function was not already running
    unfinished: int = 0
    self_wall: int = 0
    total_wall: int = 0
    self_cpu: int = 0
    total_cpu: int = 0
    awaiting: int = 0  # the part of total_wall that a coroutine spent suspended

    def self_time(self, clock: Clock) -> int:
        return self.self_wall if clock == "wall" else self.self_cpu

    def total_time(self, clock: Clock) -> int:
        return self.total_wall if clock == "wall" else self.total_cpu

    def add(self, other: Cost, *, recursive: bool = False) -> None:
        """Add `other`. The total time of a recursive call is already in that of the call around it."""
        self.calls += other.calls
        self.unfinished += other.unfinished
        self.self_wall += other.self_wall
        self.self_cpu += other.self_cpu
        if not recursive:
            self.primitive += other.primitive
            self.total_wall += other.total_wall
            self.total_cpu += other.total_cpu
            self.awaiting += other.awaiting


class Call(NamedTuple):
    label: Label
    function: Function
    cost: Cost
    # The function was already running under another label, so these calls are recursive when both are counted.
    enclosed: bool = False


class Edge(NamedTuple):
    label: Label  # the callee's
    caller: Function
    callee: Function
    cost: Cost


class StackNode(NamedTuple):
    """One distinct stack: a node of the calling-context tree, with its self time."""

    parent: int  # index into Profile.stacks, always lower than the node's own; -1 at a root
    function: Function
    label: Label
    calls: int
    wall: int
    cpu: int


class Unit(NamedTuple):
    process: int
    thread_id: int
    thread: str
    route: str  # "GET /data/runs"
    start: int
    duration: int
    status: int  # 0 when the application never gave one
    size: int
    raised: bool = False
    empty: bool = False
    unfinished: bool = False

    @property
    def failed(self) -> bool:
        return self.raised or self.status >= 400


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


@dataclass
class Listing:
    """The source of one function, with the hits and time of each line that ran."""

    function: Function
    source: list[str]  # starts at function.line
    executable: set[int]
    hits: dict[int, int] = field(default_factory=dict)
    times: dict[int, int] = field(default_factory=dict)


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


@dataclass
class Profile:
    mode: str
    clocks: tuple[Clock, ...]
    target: str = ""
    source: str = ""  # the folder or file this was loaded from
    started: float = 0.0  # seconds since the epoch
    elapsed: int | None = None
    exit_code: int | None = None  # negative for a signal
    stopped: bool = False  # tbprof, or a signal that it saw, ended the run
    live: bool = False
    expects_requests: bool = False
    sample_interval: int = 0  # a sampler's times are multiples of this, and it counts no calls
    call_overhead: int = 0  # what tracing adds to the times shown, per call
    library_roots: tuple[str, ...] = ()  # the standard library's folders
    resumable: set[Function] = field(default_factory=set)  # generators whose every resumption counts as a call
    coroutines: set[Function] = field(default_factory=set)
    calls: list[Call] = field(default_factory=list)
    edges: list[Edge] = field(default_factory=list)
    stacks: list[StackNode] = field(default_factory=list)
    units: list[Unit] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    listings: list[Listing] = field(default_factory=list)
    processes: list[Process] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)

    @property
    def counts_calls(self) -> bool:
        return not self.sample_interval

    @property
    def served(self) -> bool:
        return any(process.served for process in self.processes)

    @property
    def failed(self) -> bool:
        return bool(self.exit_code) and not self.stopped

    def in_standard_library(self, function: Function) -> bool:
        path = function.path
        if function.is_builtin or path.startswith("<"):
            return True
        return path.startswith(self.library_roots) and "-packages/" not in path
