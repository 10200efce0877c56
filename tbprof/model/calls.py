"""Functions, who ran them and what for, and what they cost."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tbprof.model.measures import CLOCKS, NOTHING, TRACING, Amounts

BUILTIN_FILE = "~"
_LEAST_TRACING = 1_000_000  # ten samples. Fewer may have fallen on a function by chance
TEMPLATE_LINE = "<template>"  # the name of a function that stands for one line of a Django template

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
    def is_template(self) -> bool:
        endings = (".html", ".htm", ".j2", ".jinja", ".jinja2", ".xml", ".txt")
        return self.name == TEMPLATE_LINE or self.path.endswith(endings)

    @property
    def short_name(self) -> str:
        """Enough to know it by in a sentence, such as "data_compat.migrate_event" or "list.append"."""
        if self.is_builtin:
            method = re.fullmatch(r"<method '(\w+)' of '(?:.*\.)?(\w+)' objects>", self.name)
            plain = re.sub(r"^<(?:built-in method|compiled) (?:builtins\.)?(.*)>$", r"\1", self.name)
            return f"{method[2]}.{method[1]}" if method else plain
        if self.name == TEMPLATE_LINE:
            return f"{self.file.rpartition('/')[2]}:{self.line}"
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


# Samplers see no C calls, so a sample taken on a line that waits ends in such a frame.
WAITING = Function.builtin("(waiting)")


def waiting_in(call: str) -> Function:
    return Function.builtin(f"(waiting: {call})")


class Label(NamedTuple):
    """Who did a piece of work, and what for."""

    process: int
    thread: str  # a role, shared by all threads that do the same job
    activity: str
    route: str = ""  # "GET /data/runs", when the activity is REQUESTS


class Cost(NamedTuple):
    """What one function, or one call edge, cost."""

    calls: int = 0
    primitive: int = 0  # calls made while the function was not already running
    unfinished: int = 0
    own: Amounts = NOTHING  # without callees
    total: Amounts = NOTHING

    @classmethod
    def sum(cls, costs: Sequence[Cost]) -> Cost:
        if len(costs) < 2:
            return costs[0] if costs else cls()
        calls, primitive, unfinished, own, total = zip(*costs, strict=True)
        return cls(sum(calls), sum(primitive), sum(unfinished), Amounts.sum(own), Amounts.sum(total))

    def is_rough(self, measure: str) -> bool:
        """Whether tracing took longer than the own or the total time, so that a small error in it is large there."""
        return measure in CLOCKS and any(
            amounts[TRACING] > max(amounts[measure], _LEAST_TRACING) for amounts in (self.own, self.total)
        )

    def as_recursive(self) -> Cost:
        """The total of a recursive call is already in that of the call around it."""
        return self._replace(primitive=0, total=NOTHING)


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
    """One distinct stack: a node of the calling-context tree."""

    parent: int  # index into the same list, always lower than the node's own; -1 at a root
    function: Function
    label: Label
    calls: int
    own: Amounts
    site: int = 0  # the line, in the nearest Python caller, that made the costliest call here; 0 if unknown
    line: int = 0  # the function's own line at which it awaited, or at which a sampler saw it most; 0 if unknown
    overlap: int = 0  # how long it waited while other threads or tasks went on with its unit. Not in `own`


class LineTime(NamedTuple):
    """The time that a sampler saw on one line, by clock."""

    label: Label
    function: Function
    line: int
    own: Amounts
    total: Amounts  # with what the line called


@dataclass
class Listing:
    """The source of one function, with the hits and time of each line that ran."""

    function: Function
    source: list[str]  # starts at function.line
    executable: set[int]
    hits: dict[int, int] = field(default_factory=dict)
    times: dict[int, int] = field(default_factory=dict)
    corrected: bool = False  # awaited time is in, and a recursive call's time is counted once
