"""yappi behind the C tracer, which feeds it the calls on a clock without the cost of tracing."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from tbprof.agent import journal, native
from tbprof.agent.engines.engine import Settings
from tbprof.agent.engines.recorder import Checkpoint
from tbprof.agent.engines.tracer.engine import TracerEngine

_TICKS_PER_SECOND = 1_000_000  # yappi takes the tracer's ticks for microseconds


class _Stat(NamedTuple):
    """One of yappi's rows."""

    name: str
    module: str
    line: int
    calls: int
    primitive: int
    builtin: int
    total: float
    own: float
    number: int
    callees: list[tuple[int, int, int, float, float]]  # number, calls, primitive calls, total time, own time


def _stats(taken: Checkpoint) -> Iterator[_Stat]:
    return (_Stat(*fields[: len(_Stat._fields)]) for fields in taken["yappi_stats"])


def private_copy(path: str) -> Any:
    """yappi's C module, with a state apart from that of a yappi which the program imports. None where it cannot be."""
    try:
        with open(path, "rb") as original, open(native.extension.open_memory_file(), "wb") as copy:
            copy.write(original.read())
            copy.flush()
            # The loader knows libraries by their paths' spelling, and the descriptor's number will be used again.
            return native.load_file("_yappi", f"/proc/self/fd/../fd/../fd/{copy.fileno()}")
    except (OSError, ImportError):
        return None


class FedYappiEngine(TracerEngine):
    def __init__(self, tracer: Any, settings: Settings) -> None:
        super().__init__(tracer, settings)
        self.yappi_clock = settings["clock"]

    def _add_calls(self, taken: Checkpoint) -> None:
        """What yappi has added up since the last checkpoint. Its names are the numbers of the tracer's rows.

        Only plain tuples are kept for each row, as the collector ignores those. Lists or named tuples would count as
        the program's long-lived objects, and bring on full collections.
        """
        unit = self._tracer.tick_length() * _TICKS_PER_SECOND
        labels = {row[0]: row for row in taken["yappi_rows"]}
        places = {number: place for place, number in enumerate(labels)}
        relays = dict(taken["relays"])
        edge_pauses = {row[:2]: row[2:] for row in taken["pauses"]}
        pauses = dict.fromkeys(labels, (0, 0))
        for (_, callee), (calls, primitive) in edge_pauses.items():
            pauses[callee] = (pauses[callee][0] + calls, pauses[callee][1] + primitive)

        numbers = {stat.number: int(stat.name) for stat in _stats(taken)}
        rows: list[object] = [None] * len(labels)
        edges = []
        for stat in _stats(taken):
            number = numbers[stat.number]
            if number in labels:
                _, role, tag, function, enclosed = labels[number]
                counts = (stat.calls - pauses[number][0], stat.primitive - pauses[number][1], 0)
                times = (round(stat.own * unit), round(stat.total * unit))
                rows[places[number]] = (role, tag, function, *counts, *times, enclosed)
            caller = relays.get(number, number)
            for index, calls, primitive, total, own in stat.callees if caller in labels else ():
                if (callee := numbers[index]) in labels:
                    paused, primitive_paused = edge_pauses.get((caller, callee), (0, 0))
                    figures = (calls - paused, primitive - primitive_paused, round(own * unit), round(total * unit))
                    edges.append((places[caller], places[callee], *figures))
        journal.add("calls", clock=self.yappi_clock, rows=rows, edges=edges)
