"""Shows a sampler which unit anyio's worker threads work for. Tracers read that from the context by themselves."""

from __future__ import annotations

from typing import Any

from tbprof.agent import labels
from tbprof.agent.integrations.integration import Integration
from tbprof.agent.patching import replaces
from tbprof.agent.work import handoff

INTEGRATION = Integration("AnyIO", tested="4.16")


@INTEGRATION.on_import("anyio.to_thread")
def _jobs(module: Any) -> None:
    handoff.keep_from_threads_of("anyio._backends._asyncio")
    original = module.run_sync

    async def run_sync(func: Any, *args: Any, **keywords: Any) -> Any:
        return await original(handoff.carry(func), *args, **keywords)

    if labels.name_frames:
        replaces(module, "run_sync")(run_sync)
