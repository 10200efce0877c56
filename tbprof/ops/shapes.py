"""Filling the shapes that a graph leaves unknown with those seen at run time."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

# None stands for an unknown rank and, inside the tuple, for an unknown dimension.
Shape = tuple[int | None, ...] | None
KnownShape = tuple[int, ...]


class Output(NamedTuple):
    source: Literal["static", "observed", "unknown"]
    static: Shape
    observed: tuple[KnownShape, ...] = ()  # each distinct shape, in the order first seen

    @property
    def varies(self) -> bool:
        return len(self.observed) > 1

    @property
    def shape(self) -> Shape:
        """The shape that all runs have in common. A dimension that varies is None."""
        if not self.observed:
            return self.static
        if len({len(shape) for shape in self.observed}) > 1:
            return None
        return tuple(sizes[0] if len(set(sizes)) == 1 else None for sizes in zip(*self.observed, strict=True))


def shape_from_proto(proto: Any) -> Shape:
    return None if proto.unknown_rank else tuple(dim.size if dim.size >= 0 else None for dim in proto.dim)


def merge_shapes(static: Sequence[Shape] | None, seen: Mapping[int, Sequence[KnownShape]]) -> tuple[list[Output], bool]:
    """Return a node's outputs, and whether the run contradicts the graph.

    `seen` maps output slots to their shapes. As in tfprof, nothing is filled when the two disagree on the number of
    outputs: the name then belongs to some other op, or a branch never ran.
    """
    if static is None or (seen and not static):
        slots = range(max(seen, default=0) + 1)
        return [
            Output("observed" if slot in seen else "unknown", None, tuple(seen.get(slot, ()))) for slot in slots
        ], False
    contradicts = any(
        slot >= len(static) or not _fits(static[slot], shape) for slot, shapes in seen.items() for shape in shapes
    )
    can_fill = not contradicts and len(seen) == len(static)
    outputs = []
    for slot, shape in enumerate(static):
        if shape is not None and None not in shape:
            outputs.append(Output("static", shape))
        elif can_fill:
            outputs.append(Output("observed", shape, tuple(seen[slot])))
        else:
            outputs.append(Output("unknown", shape))
    return outputs, contradicts


def _fits(static: Shape, seen: KnownShape) -> bool:
    if static is None:
        return True
    return len(static) == len(seen) and all(size in (None, actual) for size, actual in zip(static, seen, strict=True))
