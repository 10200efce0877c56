"""The thread pools of concurrent.futures, which also serve asyncio's run_in_executor and asgiref."""

from __future__ import annotations

from typing import Any

from tbprof.agent.integrations.integration import Integration
from tbprof.agent.patching import assign, replaces
from tbprof.agent.work import handoff, unit

INTEGRATION = Integration("concurrent.futures", tested="of Python 3.10 to 3.15")


@INTEGRATION.on_import("concurrent.futures.thread")
def _threads(module: Any) -> None:
    # The job's function stays as it is: its tracebacks gain no frame, and an interpreter pool can still pickle it.
    owner = module._WorkItem
    original_init, original_run = owner.__init__, owner.run
    assign(owner, "_tbprof_unit", None)

    @replaces(owner, "__init__")
    def init(self: Any, *args: Any, **keywords: Any) -> None:
        original_init(self, *args, **keywords)
        self._tbprof_unit = unit.current()

    @replaces(owner, "run")
    def run(self: Any, *args: Any) -> None:
        submitter, entry, function = self._tbprof_unit, None, original_run
        if submitter is not None and submitter.in_flight:
            entry, function = submitter.enter(), submitter.route.visibly(original_run)
        try:
            function(self, *args)
        finally:
            del self  # a failed job's traceback leads to this frame, which would lead back to the job
            if entry is not None:
                unit.leave(entry)

    handoff.keep_from_threads_of(module.__name__)


@INTEGRATION.on_import("concurrent.futures.process")
def _processes(module: Any) -> None:
    handoff.keep_from_threads_of(module.__name__)
