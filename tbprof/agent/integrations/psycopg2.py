"""psycopg2: every statement, fetch, copy and commit."""

from __future__ import annotations

from typing import Any

from tbprof.agent.integrations.statements import hooks
from tbprof.recording.masking.sql.tokens import POSTGRES

INTEGRATION = hooks.Database("psycopg2", tested="2.9")


def _as_sent(cursor: Any, argument: Any) -> Any:
    """For a method that was given no text: a composed statement, or the file of a copy."""
    return cursor.query


@INTEGRATION.on_import("psycopg2.extensions")
def _cursors(module: Any) -> None:
    one, many = (INTEGRATION.listener(POSTGRES, many=many, text_of=_as_sent) for many in (False, True))
    methods: dict[str, Any] = {"execute": one}
    methods |= dict.fromkeys(("executemany", "copy_expert", "copy_from", "copy_to"), many)
    methods |= dict.fromkeys(("fetchone", "fetchmany", "fetchall"))
    hooks.check_compiled(module.cursor, [*methods, "__next__"])
    hooks.check_compiled(module.connection, endings := INTEGRATION.transaction_listeners())
    hooks.probe(module.connection, endings)
    hooks.probe(module.cursor, methods)
    hooks.probe_iteration(module.cursor)
