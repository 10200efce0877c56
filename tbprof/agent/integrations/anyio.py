"""AnyIO's pool of threads, which runs Starlette's and FastAPI's plain `def` handlers, and its locks."""

from __future__ import annotations

from functools import partial
from typing import Any

from tbprof.agent.integrations.integration import Integration
from tbprof.agent.integrations.limits import ASYNC_LOCK, SEMAPHORE, Limit, measure_lock, measure_semaphore
from tbprof.agent.patching import hide_frame, replaces
from tbprof.agent.work import handoff, queues
from tbprof.agent.work.jobs import Job

INTEGRATION = Integration("AnyIO", tested="4.17")

_THREADS = queues.Queue(queues.POOL, "a thread of AnyIO's pool", "thread", setting="its limiter's total_tokens")
_UNLIMITED = 10**6  # a limiter may have infinitely many tokens


@INTEGRATION.on_import("anyio.to_thread")
def _jobs(module: Any) -> None:
    handoff.keep_from_threads_of("anyio._backends._asyncio")
    original = module.run_sync

    def new_job(limiter: Any) -> Job:
        limiter = limiter or module.current_default_thread_limiter()
        return Job(limiter, int(min(limiter.total_tokens, _UNLIMITED)), _THREADS)

    @replaces(module, "run_sync")
    async def run_sync(func: Any, *args: Any, **keywords: Any) -> Any:
        job = INTEGRATION.ask(new_job, keywords["limiter"] if "limiter" in keywords else None)  # noqa: SIM401
        try:
            return await original(partial(job.run, func) if job else func, *args, **keywords)
        except BaseException:
            hide_frame()
            raise


@INTEGRATION.on_import("anyio._backends._asyncio")
def _locks(module: Any) -> None:
    # Before AnyIO 4.5 a backend has none of its own.
    for name, queue, measure in (("Lock", ASYNC_LOCK, measure_lock), ("Semaphore", SEMAPHORE, measure_semaphore)):
        if owner := getattr(module, name, None):
            limit = Limit(INTEGRATION, queue, measure)
            limit.hook_acquire(owner, "acquire")
            limit.hook_release(owner, "release")
