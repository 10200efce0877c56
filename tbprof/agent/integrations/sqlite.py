"""sqlite3: every statement and fetch. Its own trace callback stays the program's."""

from __future__ import annotations

from typing import Any

from tbprof.agent.integrations.statements import hooks
from tbprof.recording.masking.sql.tokens import SQLITE

INTEGRATION = hooks.Database("sqlite3", tested="of Python 3.10 to 3.15")


@INTEGRATION.on_import("sqlite3")
def _cursors(module: Any) -> None:
    one, many = INTEGRATION.listener(SQLITE), INTEGRATION.listener(SQLITE, many=True)
    statements: dict[str, Any] = {"execute": one, "executemany": many, "executescript": many}
    fetches = dict.fromkeys(("fetchone", "fetchmany", "fetchall"))
    hooks.check_compiled(module.Connection, statements)
    hooks.check_compiled(module.Cursor, [*statements, *fetches, "__next__"])
    hooks.probe(module.Connection, statements, passes_on=True)
    hooks.probe(module.Cursor, statements | fetches)
    hooks.probe_iteration(module.Cursor)
