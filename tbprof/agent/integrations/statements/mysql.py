"""What PyMySQL and mysqlclient have in common: cursors written in Python, with the same methods."""

from __future__ import annotations

from typing import Any

from tbprof.agent.integrations.statements import hooks
from tbprof.agent.integrations.statements.shaping import shape
from tbprof.recording.masking.sql.tokens import MYSQL


def _count_procedure(cursor: Any, args: Any, keywords: Any, time: int, failed: bool) -> None:
    name = args[0] if args else keywords.get("procname")
    hooks.count(shape(f"CALL {str.__str__(name)}" if isinstance(name, str) else None, MYSQL, failed), cursor, time)


def wrap_statements(integration: hooks.Database, cursor: type) -> None:
    hooks.wrap_statement(cursor, "callproc", integration.guarded(_count_procedure), layer=True)
    # As layers, because `executemany` calls `execute`, and is one statement all the same.
    for name, many in (("execute", False), ("executemany", True)):
        hooks.wrap_statement(cursor, name, integration.method_listener(MYSQL, many=many), layer=True)


def _fetched_several(cursor: Any, time: int, rows: Any) -> None:
    """These drivers return a tuple of rows, which `fetched` would take for one row."""
    hooks.fetched(cursor, time, [*rows] if type(rows) is tuple else rows)


def wrap_fetches(cursor: type) -> None:
    hooks.wrap_fetch(cursor, "fetchone")  # iteration calls it too
    hooks.wrap_fetch(cursor, "fetchmany", _fetched_several)
    hooks.wrap_fetch(cursor, "fetchall", _fetched_several)
