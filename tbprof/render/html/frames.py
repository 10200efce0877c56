"""The page's one table of functions, which everything else refers to by number."""

from collections.abc import Container
from typing import Any

from tbprof.analysis.call_tree import SMALLER, Heading
from tbprof.analysis.fewer_stacks import MOST_STACKS
from tbprof.analysis.flame import Flame
from tbprof.analysis.flame_slices import Slice
from tbprof.analysis.overview import title
from tbprof.analysis.stacks import ESTIMATE
from tbprof.model import Function, Measure, Profile
from tbprof.terminal import printable

_SAMPLED = (
    "The flame graph's stacks are true, and the times of short calls in it are sampled, so it can differ a little from "
    f"the function table. After `tbprof both` it is exact, unless there are over {MOST_STACKS:,} stacks."
)
_LONGEST_TEXT = 400
_LONGEST_STATEMENT = 2_000
# As in frames.js.
_PROGRAM, _PACKAGE, _STANDARD, _BUILTIN, _PRUNED = range(5)


def text(name: str, longest: int = _LONGEST_TEXT) -> str:
    return printable(name if len(name) <= longest else name[:longest] + "…")


def statement_text(statement: str) -> str:
    return text(statement, _LONGEST_STATEMENT)


def shown_measures(profile: Profile) -> tuple[str, ...]:
    """Where there are clocks, the other measures are parts of the wall time, which a unit's split shows."""
    return profile.clocks or profile.measures


def measure_data(name: str) -> dict[str, str]:
    return {field: text(value) for field, value in Measure.named(name)._asdict().items()}


def flame_remarks(graph: Flame) -> list[str]:
    pruned = f"The {graph.pruned:,} smallest stacks are pruned into {SMALLER.name}. They still count in every total."
    return [_SAMPLED] * graph.sampled + [pruned] * bool(graph.pruned)


class FunctionTable(dict[Function, int]):
    def __init__(self, profile: Profile) -> None:
        super().__init__()
        self._profile = profile

    def __missing__(self, function: Function) -> int:
        self[function] = len(self)
        return self[function]

    def _origin(self, function: Function) -> int:
        if function.is_builtin:
            return _PRUNED if function is SMALLER else _BUILTIN
        if self._profile.in_standard_library(function):
            return _STANDARD
        return _PROGRAM if self._profile.is_user_code(function) else _PACKAGE

    def data(self) -> dict[str, Any]:
        """Ask for it last."""
        files: dict[str, int] = {}
        rows = []
        for function in self:
            name = function.short_name if function.is_builtin else function.name
            file = files.setdefault("" if function.is_builtin else function.file, len(files))
            rows.append((text(name), file, function.line, self._origin(function)))
        return {"files": list(map(text, files)), "rows": rows}


def _slice_data(part: Slice, measures: Container[str]) -> dict[str, Any]:
    """In microseconds, to keep the page small."""
    nodes = list(part.own["wall"])
    own = {name: [round(times[node] / 1000) for node in nodes] for name, times in part.own.items() if name in measures}
    return {"start": part.start, "end": part.end, "nodes": nodes, "own": own}


def flame_data(graph: Flame, functions: FunctionTable) -> dict[str, Any]:
    """A frame is the number of a function, or the complement of the number of a heading."""
    tree = graph.tree
    headings: list[dict[str, str]] = []
    frames = []
    for frame in tree.frames:
        if isinstance(frame, Heading):
            frames.append(~len(headings))
            shown = text(title(frame.name) if frame.kind == "activity" else frame.name)
            headings.append({"kind": frame.kind, "name": text(frame.name), "title": shown})
        else:
            frames.append(functions[frame])
    return {
        "parents": list(tree.parents),
        "frames": frames,
        "headings": headings,
        "own": {name: list(column) for name, column in tree.own.items()},
        "estimate": ESTIMATE if graph.estimated else None,
        "sampled": graph.sampled,
        "slices": [_slice_data(each, tree.own) for each in graph.slices],
    }
