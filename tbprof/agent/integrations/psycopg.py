"""psycopg 3: the statements and fetches of its cursors, sync and async, on the client and on the server."""

from __future__ import annotations

from functools import partial
from typing import Any

from tbprof.agent.integrations.statements import hooks
from tbprof.agent.integrations.statements.shaping import shape
from tbprof.recording.masking.sql.tokens import POSTGRES

INTEGRATION = hooks.Database("psycopg", tested="3.3")

_FETCHES = ("fetchone", "fetchmany", "fetchall", "__next__", "__anext__")


def _count(many: bool, cursor: Any, args: Any, keywords: Any, time: int, failed: bool) -> None:
    text = args[0] if args else keywords.get("query")
    if not isinstance(text, str | bytes):
        # A composed statement. Rendering it again would call the program's adapters again.
        text = getattr(cursor._query, "query", None)
    hooks.count(shape(text, POSTGRES, failed), cursor, time, many)


@INTEGRATION.on_import("psycopg")
def _cursors(module: Any) -> None:
    for owner in (module.Cursor, module.AsyncCursor):
        hooks.wrap_statement(owner, "executemany", INTEGRATION.guarded(partial(_count, True)))
    for owner in (module.Cursor, module.AsyncCursor, module.ServerCursor, module.AsyncServerCursor):
        hooks.wrap_statement(owner, "execute", INTEGRATION.guarded(partial(_count, False)))
        for name in vars(owner).keys() & _FETCHES:
            hooks.wrap_fetch(owner, name)
