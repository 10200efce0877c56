"""asyncpg: the statements of its connections, prepared statements and cursors.

It counts as a layer, as its methods also run statements of their own.
"""

from __future__ import annotations

from functools import partial
from typing import Any

from tbprof.agent.integrations.statements import hooks
from tbprof.agent.integrations.statements.shaping import shape
from tbprof.recording.masking.sql.tokens import POSTGRES

INTEGRATION = hooks.Database("asyncpg", tested="0.32")

# These build their statements out of our sight, from a table's name or a query.
_COPIES = {
    "copy_to_table": 'COPY "{}" FROM STDIN',
    "copy_records_to_table": 'COPY "{}" FROM STDIN',
    "copy_from_table": 'COPY "{}" TO STDOUT',
    "copy_from_query": "COPY ({}\n) TO STDOUT",
}


def _count_copy(form: str, connection: Any, args: Any, keywords: Any, time: int, failed: bool) -> None:
    source = args[0] if args else keywords.get("table_name", keywords.get("query"))
    text = form.format(str.__str__(source)) if isinstance(source, str) else None
    hooks.count(shape(text, POSTGRES, failed), connection, time, many=True)


def _count_prepared(many: bool, owner: Any, args: Any, keywords: Any, time: int, failed: bool) -> None:
    """The server accepted the text when it was prepared, whatever has failed since."""
    hooks.count(shape(owner._query, POSTGRES), owner, time, many)


@INTEGRATION.on_import("asyncpg.connection")
def _connections(module: Any) -> None:
    one, many = (INTEGRATION.method_listener(POSTGRES, many=many) for many in (False, True))
    listeners = {**dict.fromkeys(("execute", "fetch", "fetchrow", "fetchval"), one), "executemany": many}
    listeners |= {name: INTEGRATION.guarded(partial(_count_copy, form)) for name, form in _COPIES.items()}
    if hasattr(module.Connection, "fetchmany"):  # since 0.30
        listeners["fetchmany"] = many
    for name, listener in listeners.items():
        hooks.wrap_statement(module.Connection, name, listener, layer=True)
    _prepared_statements(module.prepared_stmt.PreparedStatement, module.cursor.BaseCursor)


def _prepared_statements(statement: type, cursor: type) -> None:
    one, many = (INTEGRATION.guarded(partial(_count_prepared, many)) for many in (False, True))
    # The public methods are plain functions that return a coroutine. These are the coroutines that they all end in.
    hooks.wrap_statement(statement, "_PreparedStatement__bind_execute", one, layer=True)
    hooks.wrap_statement(statement, "_PreparedStatement__do_execute", many, layer=True)
    hooks.wrap_statement(cursor, "_bind", one, layer=True)
    hooks.wrap_statement(cursor, "_bind_exec", one, layer=True)
    hooks.wrap_fetch(cursor, "_exec")
