"""psycopg2: every statement, fetch, copy and commit."""

from __future__ import annotations

from functools import partial
from typing import Any

from tbprof.agent.integrations.statements import hooks
from tbprof.agent.integrations.statements.shaping import shape
from tbprof.recording.masking.sql.tokens import POSTGRES

INTEGRATION = hooks.Database("psycopg2", tested="2.9")


def _count(many: bool, cursor: Any, text: Any, result: Any, time: int, failed: bool) -> None:
    if not isinstance(text, str | bytes):  # a composed statement, or the file of a copy
        text = cursor.query
    # An async connection has only sent the statement, so it may yet fail, and must be masked as such.
    hooks.count(shape(text, POSTGRES, failed or bool(cursor.connection.async_)), cursor, time, many)


def _count_procedure(cursor: Any, name: Any, result: Any, time: int, failed: bool) -> None:
    _count(False, cursor, None, result, time, failed)


@INTEGRATION.on_import("psycopg2.extensions")
def _cursors(module: Any) -> None:
    one, many = (INTEGRATION.guarded(partial(_count, many)) for many in (False, True))
    methods: dict[str, Any] = {"execute": one, "callproc": INTEGRATION.guarded(_count_procedure)}
    methods |= dict.fromkeys(("executemany", "copy_expert", "copy_from", "copy_to"), many)
    methods |= dict.fromkeys(("fetchone", "fetchmany", "fetchall"))
    hooks.check_compiled(module.cursor, [*methods, "__next__"])
    hooks.check_compiled(module.connection, endings := INTEGRATION.transaction_listeners())
    hooks.probe(module.connection, endings)
    hooks.probe(module.cursor, methods)
    hooks.probe_iteration(module.cursor)
