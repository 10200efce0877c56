"""`tbprof wall` and `tbprof cpu`: chooses how yappi is to hear of calls."""

from __future__ import annotations

import shlex
import sys

from tbprof.agent import journal, native
from tbprof.agent.engines.engine import Engine, Settings, Unavailable, this_python
from tbprof.agent.engines.tracer.engine import TracerEngine
from tbprof.agent.engines.yappi.fed import FedYappiEngine, private_copy

_WALL_CLOCK = 0


def _needs_yappi() -> Unavailable:
    return Unavailable(
        f"{this_python()} has no yappi 1.7, and tbprof's own is built for another Python. "
        f"Run: {shlex.quote(sys.executable)} -m pip install 'yappi>=1.7.6,<1.8'"
    )


def _bare(path: str, settings: Settings) -> Engine:
    from tbprof.agent.engines.yappi.bare import BareYappiEngine  # still before the agent hides its imports

    yappi = native.load_file("_yappi", path)
    if not hasattr(yappi, "_wait_for_callbacks"):
        raise _needs_yappi()
    warning = (
        f"Times are raw, as tbprof's C extension is not built for {this_python()}: code of many small calls looks "
        "slower than it is. yappi then also keeps coroutines alive, which can hang an async server. Install tbprof "
        "for that Python, with a C compiler at hand."
    )
    return BareYappiEngine(yappi, settings["clock"], settings["labels"], warning)


def create(settings: Settings) -> Engine:
    path, tracer = native.find_extension("_yappi", [settings["yappi"], *sys.path]), native.extension
    if path is None:
        raise _needs_yappi()
    if tracer is None:
        return _bare(path, settings)
    yappi = private_copy(path)
    if yappi is not None and hasattr(yappi, "_wait_for_callbacks"):
        yappi.set_clock_type(_WALL_CLOCK)
        if tracer.connect_yappi(yappi):
            return FedYappiEngine(tracer, yappi, settings)
    journal.note(
        "engine",
        "yappi could not be put on tbprof's clock here, so the tracer of `tbprof both` counted the calls in its place.",
    )
    return TracerEngine(tracer, settings)
