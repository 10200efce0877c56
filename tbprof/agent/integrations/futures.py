"""The pools of concurrent.futures, which also serve asyncio's run_in_executor and asgiref."""

from __future__ import annotations

from types import FrameType
from typing import Any

from tbprof.agent import labels, quiet
from tbprof.agent.integrations.integration import Integration
from tbprof.agent.patching import assign, replaces
from tbprof.agent.work import handoff, process_jobs, queues
from tbprof.agent.work.jobs import Job
from tbprof.agent.work.queues import Queue

INTEGRATION = Integration("concurrent.futures", tested="of Python 3.10 to 3.15")

_ANY_POOL = Queue(queues.POOL, "a thread of a ThreadPoolExecutor", "thread", setting="max_workers")
_ASYNCIO = Queue(queues.POOL, "a thread of asyncio's default pool", "thread", setting="loop.set_default_executor")
_ASGIREF = Queue(queues.POOL, "the thread that asgiref keeps for thread-sensitive code", "thread")
_known_pools: dict[int, Queue] = {}


@labels.untraced
def _new_job(submitting: FrameType) -> Job:
    pool = submitting.f_locals.get("self")
    queue = _ASYNCIO if getattr(pool, "_thread_name_prefix", "") == "asyncio" else _known_pools.get(id(pool), _ANY_POOL)
    return Job(pool, getattr(pool, "_max_workers", 0), queue)


@INTEGRATION.on_import("asgiref.current_thread_executor")
@INTEGRATION.on_import("concurrent.futures.thread")
def _threads(module: Any) -> None:
    # The job's function stays as it is: its tracebacks gain no frame, and an interpreter pool can still pickle it.
    owner = module._WorkItem
    original_init, original_run = owner.__init__, owner.run
    assign(owner, "_tbprof_job", None)

    @replaces(owner, "__init__")
    def init(self: Any, *args: Any, **keywords: Any) -> None:
        original_init(self, *args, **keywords)
        self._tbprof_job = _new_job(quiet.get_frame(1))

    @replaces(owner, "run")
    def run(self: Any, *args: Any) -> None:
        job = self._tbprof_job
        entry = job and job.begin()
        try:
            (job.shown(original_run) if entry else original_run)(self, *args)
        finally:
            del self  # a failed job's traceback leads to this frame, which would lead back to the job
            if job:
                job.end(entry)

    handoff.keep_from_threads_of(module.__name__)


@INTEGRATION.on_import("asgiref.sync")
def _asgiref(module: Any) -> None:
    _known_pools[id(module.SyncToAsync.single_thread_executor)] = _ASGIREF


@INTEGRATION.on_import("concurrent.futures.process")
def _processes(module: Any) -> None:
    original_work, original_call = module._WorkItem.__init__, module._CallItem.__init__

    @replaces(module._WorkItem, "__init__")
    def init_work(self: Any, *args: Any, **keywords: Any) -> None:
        original_work(self, *args, **keywords)
        self._tbprof_route = process_jobs.ticket()

    # The pool's own thread makes the call from the work item, and pickles it.
    @replaces(module._CallItem, "__init__")
    def init_call(self: Any, *args: Any, **keywords: Any) -> None:
        original_call(self, *args, **keywords)
        self._tbprof_route = getattr(quiet.get_frame(1).f_locals.get("work_item"), process_jobs.ATTRIBUTE, None)

    def set_state(self: Any, state: dict[str, Any]) -> None:
        vars(self).update(state, fn=process_jobs.for_route(state.get(process_jobs.ATTRIBUTE), state["fn"]))

    assign(module._CallItem, "__setstate__", set_state)
    handoff.keep_from_threads_of(module.__name__)
