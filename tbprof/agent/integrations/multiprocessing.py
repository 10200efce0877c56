"""multiprocessing's Pool, and its ThreadPool, which is also multiprocessing.dummy.Pool."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from tbprof.agent import labels
from tbprof.agent.integrations.integration import Integration
from tbprof.agent.patching import hide_frame, replaces
from tbprof.agent.work import handoff, process_jobs

INTEGRATION = Integration("multiprocessing", tested="of Python 3.10 to 3.15")

_TASK_LENGTH = 5  # the job, its place in that, the function, and the arguments of both kinds


@labels.untraced
def _with_ticket(programs_partial: Any, function: Callable[..., Any]) -> Callable[..., Any]:
    """A task is a plain tuple, so the ticket rides on a partial, which any process can unpickle and call."""
    if (ticket := process_jobs.ticket()) is None or not callable(function):
        return function
    carrier: Callable[..., Any] = programs_partial(function)
    setattr(carrier, process_jobs.ATTRIBUTE, ticket)
    return carrier


@labels.untraced
def _for_its_route(programs_partial: Any, task: Any) -> Any:
    is_task = type(task) is tuple and len(task) == _TASK_LENGTH and type(task[2]) is programs_partial
    ticket = vars(task[2]).get(process_jobs.ATTRIBUTE) if is_task else None
    return task if ticket is None else (*task[:2], process_jobs.for_route(ticket, task[2]), *task[3:])


def _carry_in(owner: Any, carry: Callable[[Any], Any]) -> None:
    original_apply, original_tasks = owner.apply_async, owner._guarded_task_generation

    @replaces(owner, "apply_async")
    def apply_async(self: Any, func: Any, *args: Any, **keywords: Any) -> Any:
        return original_apply(self, carry(func), *args, **keywords)

    # Every kind of map makes its tasks here.
    @replaces(owner, "_guarded_task_generation")
    def tasks(self: Any, result_job: Any, func: Any, *args: Any, **keywords: Any) -> Any:
        return original_tasks(self, result_job, carry(func), *args, **keywords)


@INTEGRATION.on_import("multiprocessing.pool")
def _pools(module: Any) -> None:
    _carry_in(module.ThreadPool, handoff.carry)  # first, so that it does not inherit the other's hooks
    _carry_in(module.Pool, partial(_with_ticket, module.get_context.__self__.reducer.functools.partial))
    handoff.keep_from_threads_of(module.__name__)


@INTEGRATION.on_import("multiprocessing.queues")
def _queues(module: Any) -> None:
    # The agent's own copy of functools could not be pickled.
    original, programs_partial = module.SimpleQueue.get, module.context.reduction.functools.partial

    @replaces(module.SimpleQueue, "get")
    def get(self: Any) -> Any:
        try:
            return _for_its_route(programs_partial, original(self))
        except BaseException:
            hide_frame()
            raise

    handoff.keep_from_threads_of(module.__name__)
