"""psycopg 3: statements, fetches, copies and commits; sync and async, with cursors on the client and the server."""

from __future__ import annotations

from functools import partial
from typing import Any

from tbprof.agent.integrations.statements import hooks
from tbprof.agent.integrations.statements.shaping import shape
from tbprof.recording.masking.sql.shapes import Shape
from tbprof.recording.masking.sql.tokens import POSTGRES

INTEGRATION = hooks.Database("psycopg", tested="3.3")

_FETCHES = ("fetchone", "fetchmany", "fetchall", "__next__", "__anext__")
_COPIES_DATA = ("read", "read_row", "write", "write_row", "finish")


def _count(many: bool, cursor: Any, args: Any, keywords: Any, time: int, failed: bool) -> None:
    text = args[0] if args else keywords.get("query")
    if not isinstance(text, str | bytes):
        # A composed statement. Rendering it again would call the program's adapters again.
        text = getattr(cursor._query, "query", None)
    # Inside a pipeline the statement has only been sent, so it may yet fail, and must be masked as such.
    hooks.count(shape(text, POSTGRES, failed or cursor.connection._pipeline is not None), cursor, time, many)


def _streamed(cursor: Any, args: Any, keywords: Any, time: int, failed: bool) -> None:
    """`stream` learns whether its statement was accepted only with the first row."""
    if args[0] if args else keywords["first"]:
        _count(False, cursor, (), {}, time, failed)
    else:
        hooks.fetched(cursor, time, None)


def _left_block(transaction: Any, args: Any, keywords: Any, time: int, failed: bool) -> None:
    """`with connection.transaction():` calls neither `commit` nor `rollback`."""
    commits = args[0] is None and not transaction.force_rollback
    if transaction._outer_transaction:
        hooks.count(Shape("COMMIT" if commits else "ROLLBACK"), None, time)
    else:
        hooks.count(Shape("RELEASE ?" if commits else "ROLLBACK TO ?"), None, time)


def _copied(copy: Any, time: int, data: Any) -> None:
    hooks.fetched(copy.cursor, time, None)


@INTEGRATION.on_import("psycopg")
def _cursors(module: Any) -> None:
    for owner in (module.Cursor, module.AsyncCursor):
        hooks.wrap_statement(owner, "executemany", INTEGRATION.guarded(partial(_count, True)))
    for owner in (module.Cursor, module.AsyncCursor, module.ServerCursor, module.AsyncServerCursor):
        hooks.wrap_statement(owner, "execute", INTEGRATION.guarded(partial(_count, False)))
        for name in vars(owner).keys() & _FETCHES:
            hooks.wrap_fetch(owner, name)
    for owner, copy in ((module.Cursor, module.Copy), (module.AsyncCursor, module.AsyncCopy)):
        # The public `copy` only makes a context manager, whose block has the program's own work in it.
        listener = INTEGRATION.guarded(partial(_count, True))
        hooks.wrap_statement(owner, "_start_copy_gen", listener, awaited=owner is module.AsyncCursor)
        listener = INTEGRATION.guarded(_streamed)
        hooks.wrap_statement(owner, "_stream_fetchone_gen", listener, awaited=owner is module.AsyncCursor)
        for name in _COPIES_DATA:
            hooks.wrap_fetch(copy, name, _copied)
    for name, listener in INTEGRATION.transaction_listeners().items():
        hooks.wrap_statement(module.Connection, name, listener)
        hooks.wrap_statement(module.AsyncConnection, name, listener)
    hooks.wrap_statement(module.Transaction, "__exit__", INTEGRATION.guarded(_left_block))
    hooks.wrap_statement(module.AsyncTransaction, "__aexit__", INTEGRATION.guarded(_left_block))
