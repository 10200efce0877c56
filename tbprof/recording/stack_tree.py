"""Turns a recorded calling-context tree into stacks, calls and edges.

Functions and labels go by number in here, and figures by column, as a process can have a million nodes.
"""

from array import array
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain, compress
from operator import lt, not_, sub
from typing import Any, cast

from tbprof.model import MEASURES, Amounts, Function, Label, Profile
from tbprof.model.columns import Column, add_at, numbering, summed, with_descendants, zeros
from tbprof.model.stack_table import NO_DETAILS, Details, StackTable, amounts_by_row
from tbprof.recording import sampled_lines
from tbprof.recording.call_graph import CallGraph
from tbprof.recording.tree_calls import Figures, Tree, call_graph

Columns = dict[str, Column]  # by name, a figure for each node

_FIRST_COLUMNS = ("calls", "entries", "wall", "waited", "awaiting")  # of a record that names none
_NO_FUNCTION = -1
_NO_MEASURES = ("calls", "entries", "waited", "overlap")


def _transposed(rows: Sequence[Sequence[Any]], width: int) -> list[list[Any]]:
    cells = list(chain.from_iterable(rows))
    return [cells[column::width] for column in range(width)]


class RecordedTree:
    """The sum of one process's checkpoints."""

    def __init__(self) -> None:
        self._parents, self._functions, self._labels = zeros(0), zeros(0), zeros(0)
        self._roles_and_tags = numbering()  # which `_labels` refers to
        self._columns: Columns = {}
        self._sites: dict[int, tuple[int, int]] = {}
        self._running: list[int] = []
        self._calibration: dict[str, tuple[float, float]] = {}
        self._by_line = False
        self.sampled = False  # it stands beside another engine's calls
        self.supplement = CallGraph([], [])  # once added, if it is sampled: what those calls lack
        self.saved_at = 0
        self.places = zeros(0)  # once added: each node's index in Profile.paths, or -1
        self._owners = zeros(0)  # where a node's figures go: nowhere, for a frame of ours

    def add_nodes(self, record: dict[str, Any]) -> None:
        """Like `add_checkpoint`, it raises IndexError if the record refers to a node that there is not."""
        parents, functions, tags, roles = _transposed(record.get("nodes", ()), 4)
        first, length = len(self._parents), len(self._parents) + len(parents)
        if min(parents, default=-1) < -1 or not all(map(lt, parents, range(first, length))):
            raise IndexError
        self._parents.fromlist(parents)
        self._functions.fromlist(functions)
        self._labels.extend(map(self._roles_and_tags.__getitem__, zip(roles, tags, strict=True)))
        for column in self._columns.values():
            column += zeros(len(parents))
        self._sites.update((node, (site, line)) for node, site, line in record.get("sites", ()))

    def add_checkpoint(self, record: dict[str, Any]) -> None:
        self.add_nodes(record)
        names, length = record.get("columns", _FIRST_COLUMNS), len(self._parents)
        self._columns.update({name: zeros(length) for name in names if name not in self._columns})
        nodes, *growths = _transposed(record["costs"], 1 + len(names))
        if max(nodes, default=-1) >= length:
            raise IndexError
        for name, growth in zip(names, growths, strict=True):
            add_at(self._columns[name], nodes, growth)
        self._running = record["running"]
        self.sampled = self.sampled or record.get("sampled", False)
        self._by_line = self._by_line or record.get("by_line") is True
        self.saved_at = record["time"]

    def leave_out_unused(self, wanted: Iterable[int]) -> None:
        """For some of a process's steps: keep the nodes that have figures or are `wanted`, and their callers."""
        used = zeros(len(self._parents))
        nodes = range(len(used))
        for node in chain(wanted, self._running, *(compress(nodes, column) for column in self._columns.values())):
            used[node] = 1
        for node in compress(nodes, map(not_, with_descendants(used, self._parents))):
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

    def _merged(self, functions: Sequence[int], labels: Sequence[int]) -> tuple[Tree, list[int]]:
        """The tree with one node for those that a reader cannot tell apart, and each node's place in that.

        Two code objects can be one function, and two tags one label. Function -1 is ours, and gets no node.
        """
        known: dict[int, int] = {}
        function_count, label_count = len(functions), len(labels)
        its_functions, its_labels = [functions[f] for f in self._functions], [labels[tag] for tag in self._labels]
        places = [-1] * (len(self._parents) + 1)  # the last is that of the roots' parent
        firsts = []  # the first recorded node of each merged one
        for node, (parent, function, label) in enumerate(zip(self._parents, its_functions, its_labels, strict=True)):
            place = places[parent]
            if function >= 0:
                # One integer takes a third of the memory of a tuple.
                key, size = (place * function_count + function) * label_count + label, len(known)
                if (place := known.setdefault(key, size)) == size:
                    firsts.append(node)
            places[node] = place
        del known
        self._owners = array("q", [-1 if f < 0 else place for f, place in zip(its_functions, places, strict=False)])
        parents = [places[parent] for parent in map(self._parents.__getitem__, firsts)]
        tree = Tree(parents, [its_functions[node] for node in firsts], [its_labels[node] for node in firsts])
        return tree, places[:-1]

    def _lined(self, columns: Columns) -> sampled_lines.LinedTree:
        own = _own({**columns, "awaiting": _own_awaiting(columns["awaiting"], self._parents)})
        total = _totals({name: columns[name] for name in ("wall", "cpu", "awaiting")}, self._parents)
        return sampled_lines.LinedTree(self._parents, self._owners, self._sites, own, total)

    def _details(self, overlaps: Sequence[int], lined: sampled_lines.LinedTree | None) -> dict[int, Details]:
        sites = {self._owners[node]: lines for node, lines in self._sites.items() if any(lines)}
        details = {
            n: Details(*lines) for n, lines in (sampled_lines.costliest_sites(lined) if lined else sites).items()
        }
        for node in compress(range(len(overlaps)), overlaps):
            details[node] = details.get(node, NO_DETAILS)._replace(overlap=overlaps[node])
        details.pop(-1, None)
        return details

    def add_to(
        self, profile: Profile, functions: Sequence[Function | None], label_of: Callable[[str, int], Label]
    ) -> None:
        """`functions` has None for each of tbprof's own, whose callees move up to its caller. Call it once."""
        if not self._parents or not self._columns:
            return
        function_numbers: dict[Function, int] = {}
        label_numbers: dict[Label, int] = {}
        numbers = [-1 if f is None else function_numbers.setdefault(f, len(function_numbers)) for f in functions]
        numbers.append(-1)  # that of _NO_FUNCTION
        # A label that only our own frames bear may be one that the recording does not define.
        borne = set(compress(self._labels, map((-1).__lt__, map(numbers.__getitem__, self._functions))))
        labels = [
            label_numbers.setdefault(label_of(*cast(Any, pair)), len(label_numbers)) if number in borne else 0
            for pair, number in self._roles_and_tags.items()
        ]
        tree, places = self._merged(numbers, labels)
        length, all_functions, all_labels = len(tree.parents), list(function_numbers), list(label_numbers)

        self._has_cpu = self.sampled or "cpu" in profile.measures
        recorded = _with_cpu(self._columns, self._overheads(functions), known=self._has_cpu)
        columns = {name: summed(column, self._owners, length) for name, column in recorded.items()}
        lined = self._lined(recorded) if self._by_line else None
        del recorded, self._columns, self._parents, self._functions, self._labels  # they are as large as the result
        calls, overlaps = (columns.get(name) or zeros(length) for name in ("calls", "overlap"))
        own_awaiting = _own_awaiting(columns.get("awaiting") or zeros(length), tree.parents)
        own = _own({**columns, "awaiting": own_awaiting} if "awaiting" in columns else columns)

        profile.paths = table = StackTable.of(profile.paths)
        self._offset = offset = len(table)
        self.places = array("q", [place + offset if place >= 0 else -1 for place in places])
        del places
        pairs: dict[Any, int] = numbering()
        key_of = list(map(pairs.__getitem__, zip(tree.labels, tree.functions, strict=True)))
        keys = [(all_labels[label], all_functions[function]) for label, function in pairs]
        table.add(keys, key_of, tree.parents, calls, own, self._details(overlaps, lined))
        profile.line_times += sampled_lines.line_times(lined, keys, key_of) if lined else ()
        profile.path_measures = tuple(dict.fromkeys([*profile.path_measures, *own]))

        unfinished = summed([1] * len(self._running), [self._owners[node] for node in self._running], length)
        if self.sampled:
            # What yappi cannot know: the time awaited, that counted elsewhere, and the calls that never ended.
            lacking = {"wall": array("q", map(sub, own_awaiting, overlaps))}
            figures = Figures(calls, unfinished, lacking, {"wall": columns["awaiting"]})
            self.supplement = call_graph(tree, figures, all_functions, all_labels)
            return
        profile.stacks = table
        profile.measures = tuple(dict.fromkeys([*profile.measures, *own]))
        profile.counted = "calls" in columns
        figures = Figures(calls, unfinished, own, _totals({name: columns[name] for name in own}, tree.parents))
        graph = call_graph(tree, figures, all_functions, all_labels)
        profile.calls += graph.calls
        profile.edges += graph.edges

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
    wall, cpu, nodes = recorded[:], recorded[:], range(len(recorded))
    negative = [node for node in nodes if recorded[node] < 0] if min(recorded, default=0) < 0 else []
    for node in chain(compress(nodes, waited), overheads, negative):
        wait = min(recorded[node], waited[node])
        cpu[node] = max(recorded[node] - wait - overheads.get(node, 0), 0)
        wall[node] = cpu[node] + wait
    return {**result, "wall": wall, **({"cpu": cpu} if known else {})}


def _own_awaiting(awaiting: Column, parents: Sequence[int]) -> Column:
    """An await is recorded for every coroutine on the suspended stack, and is the innermost one's own."""
    own, suspended = awaiting[:], list(compress(range(len(awaiting)), awaiting))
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
    add_at(wall, range(len(wall)), columns["awaiting"])
    return {**columns, "wall": wall}


def _own(columns: Columns) -> Columns:
    """The measures, with the awaiting in the wall time, and less the time that was counted elsewhere."""
    order = [*MEASURES, *columns]
    own = _with_awaiting({name: columns[name] for name in order if name in columns and name not in _NO_MEASURES})
    if "wall" in own and any(overlaps := columns.get("overlap", ())):
        for name in own.keys() & {"wall", "awaiting"}:
            own[name] = column = own[name][:]
            for node in compress(range(len(overlaps)), overlaps):
                column[node] = max(column[node] - overlaps[node], 0)
    return own


def _totals(columns: Columns, parents: Sequence[int]) -> Columns:
    """Time spent suspended counts for a coroutine, and not for the loop that runs it."""
    return _with_awaiting(
        {name: column if name == "awaiting" else with_descendants(column, parents) for name, column in columns.items()}
    )
