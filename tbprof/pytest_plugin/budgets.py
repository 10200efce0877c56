"""What @pytest.mark.tbprof allows, and the message for a test that goes past that."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pytest

from tbprof.block import targets
from tbprof.block.counts import Row, Statement
from tbprof.block.run import Run
from tbprof.terminal import printable

_EXAMPLE = '@pytest.mark.tbprof(max_queries=10, max_calls={"shop:price": 5})'
_LISTED = 5
_LONGEST_STATEMENT = 300


class BadBudget(Exception):
    pass


def _limit(what: str, value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or value < 0:
        raise BadBudget(f"{what} must be a whole number, 0 or more, and not {value!r}")
    return value


def _place(path: str, line: int, root: Path) -> str:
    if not line:
        return ""
    return f"{path.rpartition('-packages/')[2].removeprefix(os.path.join(root, ''))}:{line}"


def _listed(counts: Sequence[tuple[int, str]]) -> Iterator[str]:
    width = len(f"{counts[0][0]:,}")
    for count, text in counts[:_LISTED]:
        yield f"  {count:>{width},} {text}".replace("\n", "\n" + " " * (width + 3))
    if rest := counts[_LISTED:]:
        yield f"  and {sum(count for count, _ in rest):,} more, from {len(rest):,} other places"


def _statement(statement: Statement, root: Path) -> str:
    shape = printable(statement.shape)
    if len(shape) > _LONGEST_STATEMENT:  # the end says which table and which rows
        shape = f"{shape[: _LONGEST_STATEMENT // 3]} ... {shape[-2 * _LONGEST_STATEMENT // 3 :]}"
    place = printable(f"{_place(statement.path, statement.line, root)}, in {statement.function}")
    return f"x {shape}" + (f"\n  asked at {place}" if statement.line else "")


def _caller(row: Row | None, root: Path) -> str:
    if row is None:
        return "from no function of the test's"
    name, path, line = row
    return printable(f"from {name}" + (f" ({_place(path, line, root)})" if line else ""))


class Budget:
    def __init__(self, marks: Sequence[pytest.Mark]) -> None:
        """The nearest mark comes first. Its limits hold, and those that only the marks further out give."""
        self._queries: int | None = None
        self._calls: dict[targets.Target, tuple[str, int]] = {}
        for mark in reversed(marks):
            self._add(mark)
        if self._queries is None and not self._calls:
            raise BadBudget(f"the mark sets no limit. Write it as {_EXAMPLE}")

    def _add(self, mark: pytest.Mark) -> None:
        if unknown := [*map(repr, mark.args), *(mark.kwargs.keys() - {"max_queries", "max_calls"})]:
            raise BadBudget(f"the mark does not take {unknown[0]}. Write it as {_EXAMPLE}")
        if "max_queries" in mark.kwargs:
            self._queries = _limit("max_queries", mark.kwargs["max_queries"])
        calls: Any = mark.kwargs.get("max_calls", {})
        if not isinstance(calls, Mapping):
            raise BadBudget(f"max_calls must be a dictionary. Write it as {_EXAMPLE}")
        for function, limit in calls.items():
            name = function if isinstance(function, str) else getattr(function, "__qualname__", repr(function))
            try:
                self._calls[targets.find_target(function)] = name, _limit(f"max_calls of {name}", limit)
            except (LookupError, TypeError) as error:
                raise BadBudget(f"max_calls: {error}") from None

    def excess(self, run: Run, root: Path) -> str:
        """Empty for a run that kept to it."""
        lines = []
        statements: Counter[Statement] = Counter() if self._queries is None else run._statements()
        if (count := statements.total()) > (self._queries or 0):
            lines.append(
                f"tbprof: {count:,} {'query' if count == 1 else 'queries'}, and the budget is {self._queries:,}"
            )
            lines += _listed([(times, _statement(each, root)) for each, times in statements.most_common()])
        for target, (name, limit) in self._calls.items():
            callers = run._callers(target)
            if (count := callers.total()) > limit:
                lines.append(f"tbprof: {count:,} call{'s' * (count > 1)} of {name}, and the budget is {limit:,}")
                lines += _listed([(times, _caller(row, root)) for row, times in callers.most_common()])
        return "\n".join(lines)
