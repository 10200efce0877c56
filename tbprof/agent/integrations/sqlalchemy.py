"""SQLAlchemy: the statements of drivers that do not count their own, and who asks under its asyncio extension."""

from __future__ import annotations

from functools import partial
from typing import Any

from tbprof.agent.integrations.statements import askers, hooks
from tbprof.agent.integrations.statements.shaping import shape
from tbprof.agent.patching import assign
from tbprof.recording.masking.sql.tokens import dialect_of

INTEGRATION = hooks.Database("SQLAlchemy", tested="2.1")


def _count(many: bool, dialect: Any, args: Any, keywords: Any, time: int, failed: bool) -> None:
    cursor, text = args[:2] if len(args) > 1 else (dialect, keywords.get("statement"))
    hooks.count(shape(text, dialect_of(dialect.name), failed), cursor, time, many)


@INTEGRATION.on_import("sqlalchemy.engine.default")
def _dialects(module: Any) -> None:
    for name, many in (("do_execute", False), ("do_execute_no_params", False), ("do_executemany", True)):
        hooks.wrap_statement(module.DefaultDialect, name, INTEGRATION.guarded(partial(_count, many)), layer=True)


@INTEGRATION.on_import("greenlet")
def _awaits(module: Any) -> None:
    def awaiting_frame() -> Any:
        running = module.getcurrent()
        return running.parent.gr_frame if type(running).__module__.startswith("sqlalchemy.") else None

    assign(askers, "awaiting_frame", awaiting_frame)
