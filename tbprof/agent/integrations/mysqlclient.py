"""mysqlclient, whose package is MySQLdb: every statement, fetch and commit."""

from __future__ import annotations

from typing import Any

from tbprof.agent.integrations.statements import hooks, mysql

INTEGRATION = hooks.Database("mysqlclient", tested="2.3")


@INTEGRATION.on_import("MySQLdb.cursors")
def _cursors(module: Any) -> None:
    mysql.wrap_statements(INTEGRATION, module.BaseCursor)
    mysql.wrap_fetches(module.CursorStoreResultMixIn)
    mysql.wrap_fetches(module.CursorUseResultMixIn)


@INTEGRATION.on_import("MySQLdb._mysql")
def _connections(module: Any) -> None:
    hooks.check_compiled(module.connection, endings := INTEGRATION.transaction_listeners())
    hooks.probe(module.connection, endings)
