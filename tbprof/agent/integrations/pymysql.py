"""PyMySQL: every statement, fetch and commit."""

from __future__ import annotations

from typing import Any

from tbprof.agent.integrations.statements import hooks, mysql

INTEGRATION = hooks.Database("PyMySQL", tested="1.2")


@INTEGRATION.on_import("pymysql.cursors")
def _cursors(module: Any) -> None:
    mysql.wrap_statements(INTEGRATION, module.Cursor)
    mysql.wrap_fetches(module.Cursor)
    hooks.wrap_fetch(module.SSCursor, "read_next")  # its fetches call each other, and all end here


@INTEGRATION.on_import("MySQLdb.cursors")
def _cursors_under_another_name(module: Any) -> None:
    """After `install_as_MySQLdb()`, this import makes a second copy of PyMySQL's classes."""
    if module.__file__.endswith("/pymysql/cursors.py"):
        _cursors(module)


@INTEGRATION.on_import("pymysql.connections")
def _connections(module: Any) -> None:
    for name, listener in INTEGRATION.transaction_listeners().items():
        hooks.wrap_statement(module.Connection, name, listener)
