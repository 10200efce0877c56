"""Adds up a process's `calls` records, each of which has what yappi counted between two checkpoints."""

from operator import add
from typing import Any

from tbprof.recording.records import Record

_RowKey = tuple[str, int, int, int]  # role, tag, function, and whether it is enclosed


def _add(sums: dict[Any, list[int]], key: object, figures: list[int]) -> None:
    sums[key] = list(map(add, sums[key], figures)) if key in sums else figures


def _not_negative(figures: list[int]) -> list[int]:
    """A record can take back the count of a call that was running at the one before, but no sum is below zero."""
    return [max(figure, 0) for figure in figures]


class CallSums:
    def __init__(self) -> None:
        self.clock = ""  # until there has been a record
        self._rows: dict[_RowKey, list[int]] = {}
        self._edges: dict[tuple[_RowKey, _RowKey], list[int]] = {}

    def add(self, record: Record) -> None:
        """Raises IndexError for an edge of a row that the record lacks."""
        self.clock = record["clock"]
        keys = []
        for role, tag, function, *figures, enclosed in record["rows"]:
            keys.append((role, tag, function, enclosed))
            _add(self._rows, keys[-1], figures)
        for caller, callee, *figures in record["edges"]:
            _add(self._edges, (keys[caller], keys[callee]), figures)

    def as_one_record(self) -> Record:
        places = {key: place for place, key in enumerate(self._rows)}
        rows = [(*key[:3], *_not_negative(figures), key[3]) for key, figures in self._rows.items()]
        edges = [(places[one], places[other], *_not_negative(figures)) for (one, other), figures in self._edges.items()]
        return {"clock": self.clock, "rows": rows, "edges": edges}
