"""sqlite3: every statement, fetch and commit. Its own trace callback stays the program's."""

from __future__ import annotations

from typing import Any

from tbprof.agent.integrations.statements import hooks
from tbprof.recording.masking.sql.shapes import Shape
from tbprof.recording.masking.sql.tokens import SQLITE

INTEGRATION = hooks.Database("sqlite3", tested="of Python 3.10 to 3.15")


def _left_block(connection: Any, error_type: Any, result: Any, time: int, failed: bool) -> None:
    """`with connection:` ends the transaction itself, and calls neither `commit` nor `rollback`."""
    hooks.count(Shape("COMMIT" if error_type is None else "ROLLBACK"), None, time)


@INTEGRATION.on_import("sqlite3")
def _cursors(module: Any) -> None:
    one, many = INTEGRATION.listener(SQLITE), INTEGRATION.listener(SQLITE, many=True)
    statements: dict[str, Any] = {"execute": one, "executemany": many, "executescript": many}
    fetches = dict.fromkeys(("fetchone", "fetchmany", "fetchall"))
    endings = INTEGRATION.transaction_listeners() | {"__exit__": INTEGRATION.guarded(_left_block)}
    hooks.check_compiled(module.Connection, [*statements, *endings])
    hooks.check_compiled(module.Cursor, [*statements, *fetches, "__next__"])
    hooks.probe(module.Connection, statements, passes_on=True)
    hooks.probe(module.Connection, endings)
    hooks.probe(module.Cursor, statements | fetches)
    hooks.probe_iteration(module.Cursor)
