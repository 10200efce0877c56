"""Loads a process's `held` record: as stacks with two measures, and as holdings by line."""

from collections.abc import Callable, Sequence

from tbprof.model import Cohort, Function, Heap, Holding, Label, Place
from tbprof.recording.records import Record


def as_stacks(held: Record) -> Record:
    """Its nodes are lines, so a function may have several. The tree adds those up."""
    return {
        "columns": ["retained_bytes", "peak_bytes"],
        "nodes": [(parent, function, tag, role) for parent, function, tag, role, _ in held["nodes"]],
        "costs": [(node, retained, peak) for node, _, retained, peak in held["rows"]],
        "running": [],
        "time": held["time"],
    }


def _cohort(generation: int, units: int) -> Cohort | None:
    """Generation N is the units whose number has N binary digits."""
    if not 0 < generation <= units.bit_length():
        return None
    return Cohort(2 ** (generation - 1), min(2**generation - 1, units), units)


def holdings(
    held: Record, functions: Sequence[Function | None], label_of: Callable[[str, int], Label]
) -> list[Holding]:
    places: list[Place] = []
    for parent, number, _, _, line in held["nodes"]:
        if (function := functions[number]) is None:
            raise ValueError
        places.append(Place(function, line, places[parent] if parent >= 0 else None))
    units, found = dict(held["units"]), []
    blocks = {(node, generation): size for node, generation, size in held["blocks"]}
    for node, generation, retained, peak in held["rows"]:
        _, _, tag, role, _ = held["nodes"][node]
        cohort, in_blocks = _cohort(generation, units.get(tag, 0)), blocks.get((node, generation), 0)
        found.append(Holding(label_of(role, tag), places[node], retained, peak, cohort, in_blocks))
    return found


def heap(held: Record, pid: int, origin: int) -> Heap:
    if not held["floor"]:
        raise ValueError
    retained = sum(retained for _, _, retained, _ in held["rows"])
    moments = [moment - origin for moment, _ in held["floor"]]
    floor = [size for _, size in held["floor"]]
    parts = held["from_files"], held.get("profiler", 0)
    return Heap(pid, retained, held["growth"] or None, *parts, held["small_objects"], moments, floor)
