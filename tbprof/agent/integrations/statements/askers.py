"""Finds the line that asks for a statement: the user's nearest, or else that of a library which is no database layer.

Call `find` untraced.
"""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable
from types import CodeType, FrameType
from typing import NamedTuple

from tbprof.agent import native, quiet
from tbprof.agent.integrations.django_templates import TEMPLATE_LINE
from tbprof.agent.work import jobs
from tbprof.agent.work.queries import NOBODY, Asker

_NONE, _LIBRARY, _HELPER, _USER, _EDGE, _DISPATCH = range(6)

_AGENT = os.path.dirname(native.__file__) + os.sep
_PACKAGE = os.path.dirname(os.path.dirname(native.__file__)) + os.sep
_STANDARD = os.path.dirname(os.__file__) + os.sep
_LAYERS = re.compile(
    r"(sqlalchemy|sqlmodel|flask_sqlalchemy|psycopg\w*|asyncpg|aiosqlite|duckdb\w*|peewee|asgiref|jinja2)\b"
    r"|django/(utils|template)/|.*/(db|database|sql|orm)(/|\.py)"
)
# Code beyond these only runs the server or passes the request on.
_EDGES = ("/asyncio/events.py", "/asyncio/runners.py")
_DISPATCHERS = {"/django/core/handlers/base.py": "_get_response", "/flask/app.py": "wsgi_app"}
_COMPREHENSION = re.compile(r"((\.<locals>)?\.<(listcomp|dictcomp|setcomp|genexpr)>(#\d+)?)+$")
_HOLDS_A_STATEMENT = re.compile(r"(\w+_)?(sql|query|statement|stmt|operation|q)(_text|_str|_string)?$", re.IGNORECASE)
_RUNS_ONE = re.compile(r"execute|exec$|read_sql|sql$|query$|scalars?$|fetch")
_SQL = re.compile(r"\s*(select|with|insert|update|delete|from)\s", re.IGNORECASE)
_MOST_REMEMBERED = 10_000


class Found(NamedTuple):
    rank: int
    asker: Asker


# The frame that waits for this greenlet, if it is one that stands in for an await.
awaiting_frame: Callable[[], FrameType | None] = lambda: None  # noqa: E731
name_of: Callable[[CodeType], str] = lambda code: code.co_name  # noqa: E731

_kinds: dict[str, int] = {}
_functions: dict[tuple[str, int, str], tuple[str, bool]] = {}


def _kind_of(path: str) -> int:
    _, installed, inside = path.rpartition("-packages/")
    if path.startswith(_AGENT + "work") or path.endswith(_EDGES):
        return _EDGE
    if path.endswith(tuple(_DISPATCHERS)):
        return _DISPATCH
    if path.startswith((_PACKAGE, "<")) or (path.startswith(_STANDARD) and not installed):
        return _NONE
    return _USER if not installed else _NONE if _LAYERS.match(inside) else _LIBRARY


def is_the_programs(path: str) -> bool:
    return not path.startswith(_PACKAGE) and _kind_of(path) != _NONE


def _is_a_helper(code: CodeType) -> bool:
    """Like `def rows(sql): return db.execute(sql)`, which runs whatever its callers ask."""
    parameters = (*code.co_varnames[: code.co_argcount + code.co_kwonlyargcount], *code.co_freevars)
    return (
        any(map(_HOLDS_A_STATEMENT.match, parameters))
        and any(map(_RUNS_ONE.match, code.co_names))
        and not any(type(constant) is str and _SQL.match(constant) for constant in code.co_consts)
    )


def _function(code: CodeType) -> tuple[str, bool]:
    """Its name, and whether it is a helper. No code object is kept."""
    key = (code.co_filename, code.co_firstlineno, code.co_name)
    known = _functions.get(key)
    if known is None:
        if len(_functions) >= _MOST_REMEMBERED:
            _functions.clear()
        known = _functions[key] = (_COMPREHENSION.sub("", name_of(code)), _is_a_helper(code))
    return known


def _asker(frame: FrameType, name: str) -> Asker:
    line = frame.f_code.co_firstlineno if name == TEMPLATE_LINE else frame.f_lineno or 0
    if template := frame.f_globals.get("__jinja_template__"):
        line = template.get_corresponding_lineno(line)
    return frame.f_code.co_filename, name, line


def find(depth: int = 1) -> Found:
    frame: FrameType | None = sys._getframe(depth)
    best, may_go_on = Found(_NONE, NOBODY), True
    while frame is not None:
        code = frame.f_code
        kind = _kinds.get(code.co_filename)
        if kind is None:
            if len(_kinds) >= _MOST_REMEMBERED:
                _kinds.clear()
            kind = _kinds[code.co_filename] = _kind_of(code.co_filename)
        if kind == _USER or (kind == _LIBRARY and best.rank == _NONE):
            name, is_helper = _function(code)
            if kind == _USER and not is_helper:
                return Found(_USER, _asker(frame, name))
            if kind == _USER or not is_helper:
                best = Found(_HELPER if is_helper else _LIBRARY, _asker(frame, name))
        elif kind == _EDGE or (kind == _DISPATCH and code.co_name.startswith(tuple(_DISPATCHERS.values()))):
            break
        frame = frame.f_back
        if frame is None and may_go_on:
            frame, may_go_on = awaiting_frame(), False
    giver: Found | None = jobs.asker_by_thread.get(quiet.thread_ident())
    return giver if giver is not None and giver.rank > best.rank else best
