"""The ways of measuring, as the runner sees them."""

import importlib.util
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from tbprof.errors import UserError
from tbprof.model import Clock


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
    engine: str  # a module in tbprof.agent.engines
    settings: dict[str, Any] = field(default_factory=dict)  # for that module
    sample_interval: int = 0
    observer: Observer | None = None


def yappi_mode(clock: Clock) -> Mode:
    extension = importlib.util.find_spec("_yappi")
    if extension is None or extension.origin is None:
        raise UserError("yappi is missing from tbprof's environment. Run `pip install yappi`.")
    return Mode(clock, (clock,), "yappi_engine", {"clock": clock, "yappi": os.path.dirname(extension.origin)})
