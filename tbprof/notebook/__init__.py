"""`%load_ext tbprof`, and then `%%tbprof` at the top of a cell."""

from __future__ import annotations

import ast
import functools
import re
import sys
from types import CodeType
from typing import Any, NamedTuple, cast

from tbprof.block.profiler import ModeName, Profiler
from tbprof.block.run import NotMeasured, Run, as_profilers_work

_OPTIONS = re.compile(r"(?:--mode[ =](?P<mode>both|sample)\b)?\s*(?P<name>[^\W\d]\w*)?")
_USAGE = "%%tbprof [--mode sample] [NAME], where NAME is a variable to keep the result in"


class _Statement(NamedTuple):
    line: int
    code: CodeType


def _refuse(message: str) -> Exception:
    return cast(Exception, sys.modules["IPython.core.error"].UsageError(message))


@as_profilers_work
def _compile(shell: Any, cell: str, number: int) -> tuple[str, list[_Statement]]:
    """The cell's file name, and its statements. If the last is an expression, it has a value, as in any cell."""
    source = "\n" + shell.transform_cell(cell)  # the magic is line 1
    source = "\n" * (len(cell) - len(cell.lstrip("\n"))) + source  # IPython drops blank lines at the top
    path = shell.compile.cache(source, number, raw_code="%%tbprof\n" + cell)
    nodes = shell.transform_ast(shell.compile.ast_parse(source, path)).body
    statements = []
    for node in nodes:
        has_value = node is nodes[-1] and isinstance(node, ast.Expr)
        tree = ast.Expression(node.value) if has_value else ast.Module([node], [])
        with shell.compile.extra_flags(ast.PyCF_ALLOW_TOP_LEVEL_AWAIT):
            code = shell.compile(tree, path, "eval" if has_value else "exec")
        if code.co_flags & sys.modules["inspect"].CO_COROUTINE:
            raise _refuse("a magic cannot await. Use `async with tbprof.profile() as run:`, and print `run.text()`.")
        statements.append(_Statement(node.lineno, code))
    return path, statements


@as_profilers_work
def _show(shell: Any, run: Run, path: str, times: dict[int, int]) -> None:
    from tbprof.notebook import output

    try:
        shell.display_pub.publish(data=output.for_cell(shell, run, path, times))
    except NotMeasured as error:
        print(f"tbprof: {error}.", file=sys.stderr)


_evaluate = functools.partial(eval)  # behind partial, it is no frame of the flame graph


def _profile_cell(shell: Any, line: str, cell: str) -> Any:
    """Profile this cell, and show what is slow and the flame graph.

    %%tbprof [--mode sample] [NAME]

    NAME is a variable to keep the result in, for NAME.calls(function), NAME.text() or NAME.save().
    """
    options = _OPTIONS.fullmatch(line.strip())
    if options is None:
        raise _refuse(_USAGE)
    number = shell.displayhook.prompt_count
    path, statements = _compile(shell, cell, number)
    profiler = Profiler(cast(ModeName, options["mode"] or "both"), kind="cell", name=f"cell [{number}]")
    times: dict[int, int] = {}

    @profiler
    def run_cell() -> Any:
        value, clock = None, sys.__dict__["_tbprof"].program_time
        for first_line, code in statements:
            began = clock()
            try:
                value = _evaluate(code, shell.user_global_ns, shell.user_ns)
            finally:
                times[first_line] = (times[first_line] if first_line in times else 0) + clock() - began  # noqa: SIM401
        return value

    try:
        value = run_cell()
    finally:
        if options["name"]:
            shell.user_ns[options["name"]] = profiler
        if profiler._has_ended:
            _show(shell, profiler, path, times)
    return None if cell.rstrip().endswith(";") else value


def load_ipython_extension(shell: Any) -> None:
    magic = functools.update_wrapper(functools.partial(_profile_cell, shell), _profile_cell)
    shell.register_magic_function(magic, "cell", "tbprof")
