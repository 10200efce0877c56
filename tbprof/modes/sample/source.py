"""What py-spy does not say of a frame, read from its source: where the function begins, and whether the line waits."""

import ast
import os
import re
import warnings
from collections import defaultdict
from functools import cache
from typing import NamedTuple

from tbprof.modes.sample.py_spy import Frame

_ANONYMOUS = {
    ast.Lambda: "<lambda>",
    ast.GeneratorExp: "<genexpr>",
    ast.ListComp: "<listcomp>",
    ast.SetComp: "<setcomp>",
    ast.DictComp: "<dictcomp>",
}
# A thread is only seen to stay on such a line if what it calls is compiled: Python code would have a frame of its own.
_WAITING_CALL = re.compile(
    r"(.*\.)?_?(sleep|poll|accept|recv(_into|from|msg)?|acquire|wait(pid|id|[34])?|pause|sig\w*wait\w*)"
    r"|(.*(select|selector)\.)?_?select|.*selector\.control|(os\.)?read|input|.*stdin\.read\w*"
    r"|.*(handle\.join|_semlock\.__enter__|_sslobj\.read|(?i:queue)\.get|loop\.run)"
)


class _Scope(NamedTuple):
    qualified_name: str
    first: int
    last: int


def _dotted_name(node: ast.expr) -> str:
    if isinstance(node, ast.Attribute):
        return f"{_dotted_name(node.value)}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def _waits(call: ast.Call) -> bool:
    name = _dotted_name(call.func)
    may_block = any(keyword.arg in ("block", "timeout") for keyword in call.keywords)
    return (may_block and name.endswith(".get")) or _WAITING_CALL.fullmatch(name) is not None


class _File:
    def __init__(self, path: str) -> None:
        self.scopes: dict[str, list[_Scope]] = defaultdict(list)  # by bare name
        self.waiting_calls: dict[int, str] = {}  # by line
        self.resumable: set[str] = set()  # the qualified names of generators and coroutines
        try:
            # The path is whatever the program compiled its code under, which may be a pipe or a terminal.
            if os.path.isfile(path):
                with open(path, "rb") as file, warnings.catch_warnings():
                    warnings.simplefilter("ignore")
                    self._read(ast.parse(file.read()), "")
        except (OSError, SyntaxError, ValueError, RecursionError):
            pass

    def _read(self, parent: ast.AST, prefix: str) -> None:
        for node in ast.iter_child_nodes(parent):
            inside = prefix
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                first = min(part.lineno for part in (node, *node.decorator_list))
                self.scopes[node.name].append(_Scope(prefix + node.name, first, node.end_lineno or first))
                inside = f"{prefix}{node.name}." + ("" if isinstance(node, ast.ClassDef) else "<locals>.")
            elif isinstance(node, ast.expr) and (name := _ANONYMOUS.get(type(node))):
                self.scopes[name].append(_Scope(prefix + name, node.lineno, node.end_lineno or node.lineno))
                inside = f"{prefix}{name}." + ("<locals>." if isinstance(node, ast.Lambda) else "")
            elif isinstance(node, ast.Call) and _waits(node):
                for line in (node.lineno, node.func.end_lineno or node.lineno):
                    self.waiting_calls[line] = _dotted_name(node.func).rpartition(".")[2]
            if isinstance(node, ast.Yield | ast.YieldFrom | ast.Await):
                self.resumable.add(prefix.removesuffix(".<locals>."))
            self._read(node, inside)


_file = cache(_File)


def _source_of(path: str, stdlib: str) -> _File:
    if frozen := re.fullmatch(r"<frozen ([\w.]+)>", path):
        path = os.path.join(stdlib, *frozen[1].split(".")) + ".py"
    return _file(path)


def definition(frame: Frame, stdlib: str) -> tuple[str, int]:
    """The function's qualified name and first line, as the tracing modes give them. Line 0 if there is no source."""
    if frame.name == "<module>":
        return frame.name, 1
    scopes = _source_of(frame.path, stdlib).scopes.get(frame.name.rpartition(".")[2], [])
    # A frame that is just starting or ending may have no line, or a wrong one.
    around = [scope for scope in scopes if scope.first <= frame.line <= scope.last]
    around = around or [scope for scope in scopes if scope.qualified_name == frame.name] or scopes[: len(scopes) == 1]
    if not around:
        return frame.name, 0
    # Before 3.11, code has only its bare name.
    return frame.name if "." in frame.name else around[-1].qualified_name, around[-1].first


def is_resumable(frame: Frame, stdlib: str) -> bool:
    return definition(frame, stdlib)[0] in _source_of(frame.path, stdlib).resumable


def waits(frame: Frame, stdlib: str) -> str | None:
    """The name of the call that waits on the frame's line, if one does."""
    return _source_of(frame.path, stdlib).waiting_calls.get(frame.line)
