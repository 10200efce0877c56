"""Shows a sampler which unit each task and callback works for. Tracers read that from the context by themselves."""

from __future__ import annotations

from typing import Any

from tbprof.agent import labels
from tbprof.agent.integrations.integration import Integration
from tbprof.agent.patching import assign, replaces
from tbprof.agent.work import unit

INTEGRATION = Integration("asyncio", tested="of Python 3.10 to 3.15")


@INTEGRATION.on_import("asyncio.events")
def _callbacks(module: Any) -> None:
    original = module.Handle._run

    def run(self: Any) -> Any:
        owner = unit.of_context(self._context)
        return original(self) if owner is None else owner.route.visibly(original)(self)

    if labels.name_frames:
        replaces(module.Handle, "_run")(run)


@INTEGRATION.on_import("uvloop")
def _compiled_callbacks(module: Any) -> None:
    """Its handles are compiled, but every step of a task is scheduled through this method."""
    original = module.Loop.call_soon

    def call_soon(self: Any, callback: Any, *args: Any, context: Any = None) -> Any:
        owner = unit.current() if context is None else unit.of_context(context)
        return original(self, callback if owner is None else owner.route.visibly(callback), *args, context=context)

    if labels.name_frames:
        assign(module.Loop, "call_soon", call_soon)
