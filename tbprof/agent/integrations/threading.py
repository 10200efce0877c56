"""threading's semaphores. Its locks are written in C, and work/locks.py follows those."""

from __future__ import annotations

from typing import Any

from tbprof.agent.integrations.integration import Integration
from tbprof.agent.integrations.limits import SEMAPHORE, Limit, measure_semaphore

INTEGRATION = Integration("threading", tested="of Python 3.10 to 3.15")


@INTEGRATION.on_import("threading")
def _semaphores(module: Any) -> None:
    limit = Limit(INTEGRATION, SEMAPHORE, measure_semaphore)
    for name in ("acquire", "__enter__"):
        limit.hook_acquire(module.Semaphore, name)
    for owner in (module.Semaphore, module.BoundedSemaphore):
        limit.hook_release(owner, "release")
