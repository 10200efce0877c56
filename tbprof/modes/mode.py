"""The ways of measuring, as the runner sees them."""

import importlib.util
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from tbprof.errors import UserError
from tbprof.model import NANOSECONDS, Clock
from tbprof.recording.clock import epoch, monotonic_ns
from tbprof.recording.writer import FORMAT_VERSION

MAX_STACKS = 1_000_000
SAMPLE_RATE = 1000
HIGHEST_SAMPLE_RATE = 10_000


class Observer(Protocol):
    """The part of an engine that works from outside the server."""

    def attach(self, pid: int, recording: Path) -> None:
        """Called right after the launch. A UserError stops the server."""

    def detach(self) -> None:
        """Called once every process is gone, to add what it saw to the recording."""


@dataclass(frozen=True)
class Mode:
    name: str
    clocks: tuple[Clock, ...]
    engine: str  # a package in tbprof.agent.engines
    settings: dict[str, Any] = field(default_factory=dict)  # for that module
    sample_interval: int = 0
    observer: Observer | None = None
    measures: tuple[str, ...] = ()  # other than its clocks

    def as_fields(self) -> dict[str, Any]:
        """What a recording says of it."""
        figures = {"clocks": self.clocks, "measures": self.measures, "sample_interval": self.sample_interval}
        return {"mode": self.name, **figures}

    @property
    def agent_settings(self) -> dict[str, Any]:
        return {"engine": self.engine, "mode": self.as_fields(), **self.settings}


def run_record(mode: dict[str, Any], target: str, *, children: bool) -> dict[str, Any]:
    """The first record of a recording that begins now. `mode` is from Mode.as_fields."""
    now = {"started": epoch(), "time": monotonic_ns()}
    about = {"target": target, "cwd": os.getcwd(), "children": children}
    return {"version": FORMAT_VERSION, "masked": True, **mode, **about, **now}


def yappi_mode(clock: Clock, *, raw: bool = False) -> Mode:
    extension = importlib.util.find_spec("_yappi")
    if extension is None or extension.origin is None:
        raise UserError("yappi is missing from tbprof's environment. Run `pip install yappi`.")
    tracing = {"builtins": True, "max_stacks": MAX_STACKS, "raw": raw}
    return Mode(clock, (clock,), "yappi", {"clock": clock, "yappi": os.path.dirname(extension.origin), **tracing})


def sample_mode(rate: int = SAMPLE_RATE) -> Mode:
    interval = NANOSECONDS // rate
    return Mode("sample", ("wall", "cpu"), "sample", {"interval": interval, "max_stacks": MAX_STACKS}, interval)


def tracer_mode(*, builtins: bool, max_stacks: int, raw: bool) -> Mode:
    return Mode("both", ("wall", "cpu"), "tracer", {"builtins": builtins, "max_stacks": max_stacks, "raw": raw})
