"""multiprocessing's ThreadPool, which is also multiprocessing.dummy.Pool."""

from __future__ import annotations

from typing import Any

from tbprof.agent.integrations.integration import Integration
from tbprof.agent.patching import replaces
from tbprof.agent.work import handoff

INTEGRATION = Integration("multiprocessing", tested="of Python 3.10 to 3.15")


@INTEGRATION.on_import("multiprocessing.pool")
def _pool(module: Any) -> None:
    owner = module.ThreadPool
    original_apply, original_tasks = owner.apply_async, owner._guarded_task_generation

    @replaces(owner, "apply_async")
    def apply_async(self: Any, func: Any, *args: Any, **keywords: Any) -> Any:
        return original_apply(self, handoff.carry(func), *args, **keywords)

    # Every kind of map makes its tasks here.
    @replaces(owner, "_guarded_task_generation")
    def tasks(self: Any, result_job: Any, func: Any, *args: Any, **keywords: Any) -> Any:
        return original_tasks(self, result_job, handoff.carry(func), *args, **keywords)

    handoff.keep_from_threads_of(module.__name__)


@INTEGRATION.on_import("multiprocessing.queues")
def _feeders(module: Any) -> None:
    handoff.keep_from_threads_of(module.__name__)
