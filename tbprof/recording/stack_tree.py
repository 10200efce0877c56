"""Turns a recorded calling-context tree into stacks, calls and edges.

Functions and labels go by number in here, and figures by column, as a process can have a million nodes.
"""

from array import array
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, partial
from itertools import chain
from operator import sub
from typing import Any, cast

from tbprof.model import MEASURES, Amounts, Function, Label, Profile
from tbprof.model.columns import (
    Column,
    add_at,
    amounts_by_row,
    are_parents,
    between,
    counting,
    equal_nodes,
    equal_rows,
    has_any,
    nonzero,
    numbering,
    release_freed_memory,
    summed,
    take,
    with_descendants,
    zeros,
)
from tbprof.model.long_runs import Step, Steps
from tbprof.model.stack_table import NO_DETAILS, Details, StackTable
from tbprof.recording import sampled_lines
from tbprof.recording.call_graph import CallGraph
from tbprof.recording.packed import as_packed
from tbprof.recording.tree_calls import Figures, Tree, call_graph

Columns = dict[str, Column]  # by name, a figure for each node

_FIRST_COLUMNS = ("calls", "entries", "wall", "waited", "awaiting")  # of a record that names none
_NO_FUNCTION = -1
_BY_STEP = ("wall", "waited", "awaiting", "overlap")
_MANY_NODES = 100_000
_NO_MEASURES = ("calls", "entries", "waited", "overlap")


class RecordedTree:
    """The sum of one process's checkpoints."""

    def __init__(self) -> None:
        self._parents, self._functions, self._labels = zeros(0), zeros(0), zeros(0, "i")
        self._roles_and_tags = numbering()  # which `_labels` refers to
        self._names: dict[str, None] = {}  # of all the columns, in order
        self._columns: Columns = {}  # those that have a figure, which in a small process is half of them
        self._sites: dict[int, tuple[int, int]] = {}
        self._running: list[int] = []
        self._calibration: dict[str, tuple[float, float]] = {}
        self._by_line = False
        self.supplement = CallGraph([], [])  # once added beside yappi's calls: what those lack
        self.saved_at = 0
        self.steps: list[Step] = []  # on the recording's clock. The first begins at 0
        self.places = zeros(0)  # once added: each node's index in Profile.paths, or -1
        self._owners = zeros(0)  # where a node's figures go: nowhere, for a frame of ours

    def add_nodes(self, record: dict[str, Any]) -> None:
        """Like `add_checkpoint`, it raises IndexError if the record refers to a node that there is not."""
        nodes = as_packed(record.get("nodes", ()), "inns")
        parents, functions, tags, roles = nodes.columns
        label_of, firsts = equal_rows(roles, tags)
        labels = [self._roles_and_tags[nodes.texts[roles[first]], tags[first]] for first in firsts]
        if not are_parents(parents, first=len(self._parents)):
            raise IndexError
        self._parents += parents
        self._functions += functions
        self._labels += take(labels, label_of, "i")
        for column in self._columns.values():
            column += zeros(len(parents))
        sited, *lines = as_packed(record.get("sites", ()), "nii").columns
        self._sites.update(zip(sited, zip(*lines, strict=True), strict=True))

    def add_checkpoint(self, record: dict[str, Any]) -> None:
        self.add_nodes(record)
        names, length = record.get("columns", _FIRST_COLUMNS), len(self._parents)
        self._names |= dict.fromkeys(names)
        nodes, *growths = as_packed(record["costs"], "n" + "i" * len(names)).columns
        if between(nodes, length):
            raise IndexError
        grown = {name: growth for name, growth in zip(names, growths, strict=True) if has_any(growth)}
        self._columns.update({name: zeros(length) for name in grown if name not in self._columns})
        for name, growth in grown.items():
            add_at(self._columns[name], nodes, growth)
        times = {name: growth for name, growth in grown.items() if name in _BY_STEP}
        if times:
            self.steps.append(Step(self.saved_at, record["time"], take(counting(length), nodes), times))
        self._running = record["running"]
        self._by_line = self._by_line or record.get("by_line") is True
        self.saved_at = record["time"]

    def leave_out_unused(self, wanted: Iterable[int]) -> None:
        """For some of a process's steps: keep the nodes that have figures or are `wanted`, and their callers."""
        used = zeros(len(self._parents))
        for node in chain(wanted, self._running, *map(nonzero, self._columns.values())):
            used[node] = 1
        for node in between(with_descendants(used, self._parents), 0, 0):
            self._functions[node] = _NO_FUNCTION

    def calibrate(self, record: dict[str, Any]) -> None:
        """For each kind of callee: what tracing one call adds to its own time, and to its caller's."""
        for kind in ("python", "builtin"):
            inner, outer = record[kind]
            self._calibration[kind] = (min(max(inner, 0.0), 1e6), min(max(outer, 0.0), 1e6))

    def _overheads(self, functions: Sequence[Function | None]) -> dict[int, int]:
        if not self._calibration:
            return {}
        kinds = [self._calibration["builtin" if f is not None and f.is_builtin else "python"] for f in functions]
        overheads = [0.0] * len(self._parents)
        for node, entries in enumerate(self._columns["entries"]):
            inner, outer = kinds[self._functions[node]]
            overheads[node] += entries * inner
            if (parent := self._parents[node]) >= 0:
                overheads[parent] += entries * outer
        return dict(enumerate(map(round, overheads)))

    def _merged(self, functions: Sequence[int], labels: Sequence[int]) -> tuple[Tree, Column]:
        """The tree with one node for those that a reader cannot tell apart, and each node's place in that.

        Two code objects can be one function, and two tags one label. Function -1 is ours, and gets no node.
        """
        its_functions, its_labels = take(functions, self._functions, "i"), take(labels, self._labels, "i")
        places, firsts = equal_nodes(self._parents, its_functions, its_labels)
        self._owners = places[:]
        for node in between(its_functions, -1, -1):
            self._owners[node] = -1
        parents = take(places, take(self._parents, firsts))
        return Tree(parents, take(its_functions, firsts), take(its_labels, firsts)), places

    def _lined(self, columns: Columns) -> sampled_lines.LinedTree:
        own = _own({**columns, "awaiting": _own_awaiting(columns["awaiting"], self._parents)})
        total = {name: _total(columns, self._parents, name) for name in ("wall", "cpu", "awaiting")}
        return sampled_lines.LinedTree(self._parents, self._owners, self._sites, own, total)

    def _details(self, overlaps: Sequence[int], lined: sampled_lines.LinedTree | None) -> dict[int, Details]:
        sites = {self._owners[node]: lines for node, lines in self._sites.items() if any(lines)}
        shared = cache(Details._make)  # many nodes are called from one line
        costliest = sampled_lines.costliest_sites(lined) if lined else sites
        details = {node: shared((*lines, 0)) for node, lines in costliest.items()}
        for node in nonzero(overlaps):
            details[node] = details.get(node, NO_DETAILS)._replace(overlap=overlaps[node])
        details.pop(-1, None)
        return details

    def add_to(
        self,
        profile: Profile,
        functions: Sequence[Function | None],
        label_of: Callable[[str, int], Label],
        *,
        beside_calls: bool = False,
    ) -> None:
        """`functions` has None for each of tbprof's own, whose callees move up to its caller. Call it once.

        `beside_calls`: the file has `calls` records, which give the function tables. The tree then only gives paths.
        """
        if not self._parents or not self._names:
            return
        self._columns = {name: self._columns.get(name) or zeros(len(self._parents)) for name in self._names}
        function_numbers: dict[Function, int] = {}
        label_numbers: dict[Label, int] = {}
        numbers = [-1 if f is None else function_numbers.setdefault(f, len(function_numbers)) for f in functions]
        # A label that only our own frames bear may be one that the recording does not define.
        visible = take(self._labels, between(take(numbers, self._functions, "i"), 0))
        borne = set(take(visible, equal_rows(visible).first_rows))
        labels = [
            label_numbers.setdefault(label_of(*cast(Any, pair)), len(label_numbers)) if number in borne else 0
            for pair, number in self._roles_and_tags.items()
        ]
        tree, places = self._merged(numbers, labels)
        length, all_functions, all_labels = len(tree.parents), list(function_numbers), list(label_numbers)

        self._has_cpu = beside_calls or "cpu" in profile.measures
        recorded = _with_cpu(self._columns, self._overheads(functions), known=self._has_cpu)
        lined = self._lined(recorded) if self._by_line else None
        # Each of these is as large as the result, so they are let go one by one.
        del self._columns, self._parents, self._functions, self._labels, visible
        columns = {name: summed(recorded.pop(name), self._owners, length) for name in list(recorded)}
        calls, overlaps = (columns.get(name) or zeros(length) for name in ("calls", "overlap"))
        own_awaiting = _own_awaiting(columns.get("awaiting") or zeros(length), tree.parents)
        own = _own({**columns, "awaiting": own_awaiting} if "awaiting" in columns else columns)

        unfinished = summed([1] * len(self._running), [self._owners[node] for node in self._running], length)
        if beside_calls:
            # What yappi cannot know: the time awaited, that counted elsewhere, and the calls that never ended.
            lacking = {"wall": array("q", map(sub, own_awaiting, overlaps))}
            figures = Figures(calls, unfinished, lacking, lambda _: columns["awaiting"], ["wall"])
            self.supplement = call_graph(tree, figures, all_functions, all_labels)
        else:
            figures = Figures(calls, unfinished, own, partial(_total, columns, tree.parents), list(own))
            graph = call_graph(tree, figures, all_functions, all_labels)
            profile.calls += graph.calls
            profile.edges += graph.edges
            profile.measures = tuple(dict.fromkeys([*profile.measures, *own]))
            profile.counted = "calls" in columns
        details, self._sites = self._details(overlaps, lined), {}
        del figures, unfinished, overlaps, own_awaiting
        columns.clear()

        profile.paths = table = StackTable.of(profile.paths)
        self._offset = offset = len(table)
        self.places = take(counting(length, offset), places)
        key_of, firsts = equal_rows(tree.labels, tree.functions)
        key_labels = map(all_labels.__getitem__, take(tree.labels, firsts))
        keys = list(zip(key_labels, map(all_functions.__getitem__, take(tree.functions, firsts)), strict=True))
        if offset + length > _MANY_NODES:
            release_freed_memory()
        table.add(keys, key_of, tree.parents, calls, own, details)
        if not beside_calls:
            profile.stacks = table
        profile.line_times += sampled_lines.line_times(lined, keys, key_of) if lined else ()
        profile.path_measures = tuple(dict.fromkeys([*profile.path_measures, *own]))

    def steps_from(self, start: int, origin: int) -> Steps:
        """With moments that count from `origin`, and none before `start`. Call it after `add_to`."""
        steps = [step._replace(start=max(step.start, start) - origin, end=step.end - origin) for step in self.steps]
        return Steps(take(counting(len(self._owners), self._offset), self._owners), steps)

    def breakdown(self, names: Sequence[str], rows: Sequence[Sequence[int]]) -> dict[int, Amounts]:
        """One unit's rows as own amounts, by index into Profile.paths. Call it after `add_to`."""
        if not rows:
            return {}
        nodes, *figures = zip(*rows, strict=True)
        places: dict[int, int] = {}
        owners = [self._owners[node] for node in nodes]
        groups = [places.setdefault(owner, len(places)) if owner >= 0 else -1 for owner in owners]
        recorded = {name: array("q", column) for name, column in zip(names, figures, strict=True)}
        columns = _with_cpu(recorded, {}, known=self._has_cpu)
        own = _own({name: summed(column, groups, len(places)) for name, column in columns.items()})
        amounts = amounts_by_row(own, len(places))
        return {place + self._offset: row for place, row in zip(places, amounts, strict=True) if row}


def _with_cpu(columns: Columns, overheads: Mapping[int, int], *, known: bool) -> Columns:
    """A thread that is not waiting is on the cpu."""
    result = {name: column for name, column in columns.items() if name not in ("entries", "waited")}
    if "wall" not in columns:
        return result
    recorded = columns["wall"]
    waited = columns.get("waited") or zeros(len(recorded))
    wall, cpu = recorded[:], recorded[:]
    for node in chain(nonzero(waited), overheads, between(recorded, high=-1)):
        wait = min(recorded[node], waited[node])
        cpu[node] = max(recorded[node] - wait - overheads.get(node, 0), 0)
        wall[node] = cpu[node] + wait
    return {**result, "wall": wall, **({"cpu": cpu} if known else {})}


def _own_awaiting(awaiting: Column, parents: Sequence[int]) -> Column:
    """An await is recorded for every coroutine on the suspended stack, and is the innermost one's own."""
    own, suspended = awaiting[:], nonzero(awaiting)
    for node in suspended:
        above = parents[node]
        while above >= 0 and not awaiting[above]:
            above = parents[above]
        if above >= 0:
            own[above] -= awaiting[node]
    for node in suspended:
        own[node] = max(own[node], 0)
    return own


def _with_awaiting(columns: Columns) -> Columns:
    if "wall" not in columns or "awaiting" not in columns:
        return columns
    wall = columns["wall"][:]
    add_at(wall, counting(len(wall)), columns["awaiting"])
    return {**columns, "wall": wall}


def _own(columns: Columns) -> Columns:
    """The measures, with the awaiting in the wall time, and less the time that was counted elsewhere."""
    order = [*MEASURES, *columns]
    own = _with_awaiting({name: columns[name] for name in order if name in columns and name not in _NO_MEASURES})
    if "wall" in own and (overlapping := nonzero(overlaps := columns.get("overlap", ()))):
        for name in own.keys() & {"wall", "awaiting"}:
            own[name] = column = own[name][:]
            for node in overlapping:
                column[node] = max(column[node] - overlaps[node], 0)
    return own


def _total(columns: Columns, parents: Sequence[int], name: str) -> Column:
    """Time spent suspended counts for a coroutine, and not for the loop that runs it."""
    if name == "awaiting":
        return columns[name]
    total = with_descendants(columns[name], parents)
    if name == "wall" and "awaiting" in columns:
        add_at(total, counting(len(total)), columns["awaiting"])
    return total
