"""asyncpg: the statements of its connections. It counts as a layer, as its methods also run statements of their own."""

from __future__ import annotations

from functools import partial
from typing import Any

from tbprof.agent.integrations.statements import hooks
from tbprof.agent.integrations.statements.shaping import shape
from tbprof.recording.masking.sql.tokens import POSTGRES

INTEGRATION = hooks.Database("asyncpg", tested="0.32")


def _count(many: bool, connection: Any, args: Any, keywords: Any, time: int, failed: bool) -> None:
    text = args[0] if args else keywords.get("query", keywords.get("command"))
    hooks.count(shape(text, POSTGRES, failed), connection, time, many)


@INTEGRATION.on_import("asyncpg.connection")
def _connections(module: Any) -> None:
    for name in ("execute", "executemany", "fetch", "fetchrow", "fetchval"):
        listener = INTEGRATION.guarded(partial(_count, name == "executemany"))
        hooks.wrap_statement(module.Connection, name, listener, layer=True)
