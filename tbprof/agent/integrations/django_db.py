"""Django's ORM: the statements of drivers that have no integration of their own, such as MySQL's."""

from __future__ import annotations

from functools import partial
from typing import Any

from tbprof.agent.integrations.statements import hooks
from tbprof.agent.integrations.statements.shaping import shape
from tbprof.recording.masking.sql.tokens import dialect_of

INTEGRATION = hooks.Database("Django", tested="5.2")


def _count(many: bool, cursor: Any, args: Any, keywords: Any, time: int, failed: bool) -> None:
    hooks.count(shape(args[0], dialect_of(cursor.db.vendor), failed), cursor, time, many)


@INTEGRATION.on_import("django.db.backends.utils")
def _cursors(module: Any) -> None:
    for name, many in (("_execute", False), ("_executemany", True)):
        hooks.wrap_statement(module.CursorWrapper, name, INTEGRATION.guarded(partial(_count, many)), layer=True)
