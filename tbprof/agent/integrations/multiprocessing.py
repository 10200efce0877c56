"""multiprocessing's Pool, and its ThreadPool, which is also multiprocessing.dummy.Pool."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Iterable, Iterator
from typing import Any

from tbprof.agent import labels
from tbprof.agent.integrations.integration import Integration
from tbprof.agent.patching import hide_frame, replaces
from tbprof.agent.work import handoff, process_jobs

INTEGRATION = Integration("multiprocessing", tested="of Python 3.10 to 3.15")

_TASK_LENGTH = 5  # the job, its place in that, the function, its arguments and its keywords


@INTEGRATION.on_import("multiprocessing.pool")
def _threads(module: Any) -> None:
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


@labels.untraced
def _with_ticket(keywords: Any, ticket: process_jobs.Ticket | None) -> Any:
    """A task is a plain tuple. The ticket rides on its keywords, which a process without the agent can use as well."""
    if ticket is None or type(keywords) is not dict:
        return keywords
    carrier = OrderedDict(keywords)
    setattr(carrier, process_jobs.ATTRIBUTE, ticket)
    return carrier


def _with_tickets(tasks: Iterable[Any], ticket: process_jobs.Ticket) -> Iterator[Any]:
    return ((*task[:-1], _with_ticket(task[-1], ticket)) for task in tasks)


@labels.untraced
def _for_its_route(task: Any) -> Any:
    is_task = type(task) is tuple and len(task) == _TASK_LENGTH and type(task[-1]) is OrderedDict
    ticket = vars(task[-1]).get(process_jobs.ATTRIBUTE) if is_task else None
    return task if ticket is None else (*task[:2], process_jobs.for_route(ticket, task[2]), *task[3:])


# After the hook above, or ThreadPool would inherit these.
@INTEGRATION.on_import("multiprocessing.pool")
def _processes(module: Any) -> None:
    original_apply, original_tasks = module.Pool.apply_async, module.Pool._guarded_task_generation

    @replaces(module.Pool, "apply_async")
    def apply_async(self: Any, func: Any, args: Any = (), kwds: Any = {}, *rest: Any, **keywords: Any) -> Any:  # noqa: B006
        return original_apply(self, func, args, _with_ticket(kwds, process_jobs.ticket()), *rest, **keywords)

    @replaces(module.Pool, "_guarded_task_generation")
    def tasks(self: Any, *args: Any, **keywords: Any) -> Any:
        plain, ticket = original_tasks(self, *args, **keywords), process_jobs.ticket()
        return plain if ticket is None else _with_tickets(plain, ticket)


@INTEGRATION.on_import("multiprocessing.queues")
def _queues(module: Any) -> None:
    original = module.SimpleQueue.get

    @replaces(module.SimpleQueue, "get")
    def get(self: Any) -> Any:
        try:
            return _for_its_route(original(self))
        except BaseException:
            hide_frame()
            raise

    handoff.keep_from_threads_of(module.__name__)
