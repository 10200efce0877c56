"""aiosqlite: sqlite3 counts its statements, on a thread that has to be told whose they are."""

from __future__ import annotations

from typing import Any

from tbprof.agent.integrations.statements import hooks
from tbprof.agent.patching import replaces
from tbprof.agent.work import handoff

INTEGRATION = hooks.Database("aiosqlite", tested="0.22")


@INTEGRATION.on_import("aiosqlite.core")
def _jobs(module: Any) -> None:
    original = module.Connection._execute

    @replaces(module.Connection, "_execute")
    def execute(self: Any, fn: Any, *args: Any, **keywords: Any) -> Any:
        return original(self, hooks.carry(fn), *args, **keywords)

    handoff.keep_from_threads_of(module.__name__)
