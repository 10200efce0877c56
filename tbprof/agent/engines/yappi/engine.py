"""`tbprof wall` and `tbprof cpu`: tbprof times the calls, and yappi adds them up."""

from __future__ import annotations

import shlex
import sys
from functools import cache
from typing import Any

from tbprof.agent import journal, native
from tbprof.agent.engines.engine import Engine, Settings, Unavailable
from tbprof.agent.engines.tracer.engine import TracerEngine
from tbprof.agent.engines.yappi.fed import FedYappiEngine, private_copy

_WALL_CLOCK = 0


@cache
def _connected_copy(path: str) -> Any:
    """None where yappi cannot be put on tbprof's clock."""
    yappi = private_copy(path)
    if yappi is None or not hasattr(yappi, "_wait_for_callbacks"):  # which came with yappi 1.7
        return None
    yappi.set_clock_type(_WALL_CLOCK)
    return yappi if native.extension.connect_yappi(yappi) else None


def create(settings: Settings) -> Engine:
    path, tracer = native.find_extension("_yappi", [settings["yappi"], *sys.path]), native.extension
    if path is None:
        raise Unavailable(
            f"{native.this_python()} has no yappi 1.7, and tbprof's own is built for another Python: "
            f"run `{shlex.quote(sys.executable)} -m pip install 'yappi>=1.7.6,<1.8'`."
        )
    if _connected_copy(path):
        return FedYappiEngine(tracer, settings)
    journal.note(
        "engine",
        "yappi could not be put on tbprof's clock here, so the tracer of `tbprof both` counted the calls in its place.",
    )
    return TracerEngine(tracer, settings)
