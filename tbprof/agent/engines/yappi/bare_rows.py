"""Sums yappi's rows, which are per context, into rows per thread role, and writes them to the journal."""

from __future__ import annotations

import re
import sys
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from types import CodeType
from typing import Any

from tbprof.agent import journal, labels
from tbprof.agent.engines import functions
from tbprof.agent.engines.yappi.bare_contexts import unfinished_marker

# From Python 3.15 on, yappi takes each resumption of a coroutine for a call of its own.
FOLLOWS_COROUTINES = sys.version_info < (3, 15)
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
_OVERRIDE = re.compile(r"<function (?:.*\.)?(\w+)\.(\w+)>")


def _builtin_name(name: str, descriptor: object) -> str:
    """The name that cProfile gives, without addresses."""
    if not name.startswith("<"):
        module = getattr(descriptor, "__module__", None)
        return f"<built-in method {module}.{name}>" if isinstance(module, str) else f"<built-in method {name}>"
    name = _ADDRESS.sub("", name)
    # A builtin reached through super() is named after the Python method that overrides it.
    override = _OVERRIDE.fullmatch(name)
    return f"<method '{override[2]}' of '{override[1]}' objects>" if override else name


class Row:
    __slots__ = (
        "callees",
        "calls",
        "function",
        "key",
        "number",
        "own",
        "primitive",
        "role",
        "tag",
        "total",
        "unfinished",
    )

    def __init__(self, number: int, role: str, tag: int, function: int, key: functions.Key) -> None:
        self.number, self.role, self.tag, self.function, self.key = number, role, tag, function, key
        self.calls = self.primitive = self.unfinished = 0
        self.own = self.total = 0.0
        self.callees: dict[Row, list[float]] = {}  # calls, primitive calls, self time, total time


class Rows:
    def __init__(self, raw: Sequence[tuple[Any, ...]], roles: dict[int, str]) -> None:
        self._table = functions.FunctionTable()
        self._rows: dict[tuple[str, int, int], Row] = {}
        by_index: dict[int, Row] = {}
        markers = set()
        builtin_names: dict[tuple[str, str], str] = {}
        for name, module, _, calls, primitive, builtin, total, own, index, _, context, _, tag, key in raw:
            if key is unfinished_marker.__code__:
                markers.add(index)
            elif tag != labels.PROFILER:
                if builtin:
                    if (name, module) not in builtin_names:
                        builtin_names[name, module] = _builtin_name(name, key)
                    key = builtin_names[name, module]
                row = by_index[index] = self._row(roles.get(context, ""), tag, key)
                # yappi reports one call for a row that has seen none end.
                row.calls += calls if primitive or calls > 1 else 0
                row.primitive += primitive
                row.own += own
                row.total += total
        for fields in raw:
            caller = by_index.get(fields[8])
            if caller is not None:
                self._add_edges(caller, fields[9], by_index, markers)

    def _row(self, role: str, tag: int, key: functions.Key) -> Row:
        place = (role, tag, self._table.number(key))
        if place not in self._rows:
            self._rows[place] = Row(len(self._rows), *place, key)
        return self._rows[place]

    @staticmethod
    def _add_edges(caller: Row, edges: list[tuple[Any, ...]], by_index: dict[int, Row], markers: set[int]) -> None:
        for index, calls, primitive, total, own in edges:
            if index in markers:
                caller.unfinished += calls
            elif index in by_index:
                sums = caller.callees.setdefault(by_index[index], [0, 0, 0.0, 0.0])
                sums[0] += calls
                sums[1] += primitive
                sums[2] += own
                sums[3] += total

    def count_suspended_coroutines(self) -> int:
        """Mark those that are still waiting. yappi counts and times a coroutine only when it ends."""
        coroutines = [
            row
            for row in self._rows.values()
            if isinstance(row.key, CodeType)
            and row.key.co_flags & functions.CO_ASYNC
            and not functions.is_profilers(row.key)
        ]
        if not coroutines:
            return 0
        waiting = Counter(id(frame.f_code) for frame in functions.suspended_frames())
        found = 0
        for row in sorted(coroutines, key=lambda row: row.calls):
            count = waiting.pop(id(row.key), 0)
            if FOLLOWS_COROUTINES:
                row.calls += count
                row.primitive += count
            row.unfinished += count
            found += count
        return found

    def credit_unfinished_calls(self) -> None:
        """Give calls that were ended after no time the time of their callees, which is the least that they took."""
        pending = [row for row in self._rows.values() if row.unfinished]
        for _ in range(len(pending)):
            grown = False
            for row in pending:
                for callee, sums in row.callees.items():
                    if callee.unfinished and sums[0] == callee.calls:
                        sums[3] = max(sums[3], callee.total)
                # With recursion, the edges' times overlap, and only the largest is sure.
                times = [sums[3] for callee, sums in row.callees.items() if callee is not row]
                least = row.own + (sum(times) if row.calls == row.primitive else max(times, default=0.0))
                if least > row.total * 1.0001:
                    row.total, grown = least, True
            if not grown:
                break

    def _enclosing_functions(self, stack: Sequence[int], callees: dict[int, set[int]], builtins: set[int]) -> set[int]:
        """The functions of `stack`, with the builtins between them, which frames do not show."""
        numbers = self._table.numbers_of(stack)
        found = set(numbers)
        for outer, inner in pairwise(numbers):
            called = callees.get(outer, set())
            if inner not in called:
                found |= {builtin for builtin in called & builtins if inner in callees.get(builtin, ())}
        return found

    def write(self, clock: str, unit: float) -> None:
        rows = self._rows.values()
        callees: dict[int, set[int]] = {}
        for row in rows:
            callees.setdefault(row.function, set()).update(callee.function for callee in row.callees)
        builtins = {row.function for row in rows if isinstance(row.key, str)}
        stacks = {activity.tag: activity.enclosing for activity in labels.activities}
        stacks[labels.BASE] = labels.running_at_ready
        enclosing = {tag: self._enclosing_functions(stack, callees, builtins) for tag, stack in stacks.items()}

        def enclosed(row: Row) -> bool:
            return row.function in enclosing.get(row.tag, ()) and (row.tag != labels.BASE or row.role == "main")

        calls = [
            (
                *(row.role, row.tag, row.function, row.calls, row.primitive, row.unfinished),
                *(round(row.own * unit), round(max(row.total, row.own) * unit), int(enclosed(row))),
            )
            for row in rows
        ]
        edges = [
            (row.number, callee.number, count, primitive, round(own * unit), round(total * unit))
            for row in rows
            for callee, (count, primitive, own, total) in row.callees.items()
        ]
        self._table.describe_new()
        journal.add("calls", clock=clock, rows=calls, edges=edges)
