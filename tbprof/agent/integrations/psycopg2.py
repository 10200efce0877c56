"""psycopg2: every statement and fetch."""

from __future__ import annotations

from typing import Any

from tbprof.agent.integrations.statements import hooks
from tbprof.recording.masking.sql.tokens import POSTGRES

INTEGRATION = hooks.Database("psycopg2", tested="2.9")


def _as_sent(cursor: Any, composed: Any) -> Any:
    return cursor.query


@INTEGRATION.on_import("psycopg2.extensions")
def _cursors(module: Any) -> None:
    one, many = (INTEGRATION.listener(POSTGRES, many=many, text_of=_as_sent) for many in (False, True))
    methods: dict[str, Any] = {"execute": one, "executemany": many, "copy_expert": many}
    methods |= dict.fromkeys(("fetchone", "fetchmany", "fetchall"))
    hooks.check_compiled(module.cursor, [*methods, "__next__"])
    hooks.probe(module.cursor, methods)
    hooks.probe_iteration(module.cursor)
