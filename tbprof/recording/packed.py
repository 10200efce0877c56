"""Parses the long lines of a recording, whose rows of stacks go straight into columns."""

import json
import re
from collections.abc import Sequence
from typing import Any

from tbprof.model.columns import PackedRows, column, numbering, parse_rows

_HAS_STACKS = re.compile(rb'\{"type":"(?:stacks|nodes)",')
_FIELDS = ("nodes", "costs", "sites")


def loads(line: bytes) -> Any:
    """Like json.loads, but the rows of a `stacks` or `nodes` record may come as PackedRows."""
    if not _HAS_STACKS.match(line):
        return json.loads(line)
    packed, rest, done = {}, [], 0
    for name in _FIELDS:
        # No JSON text can hold this, as its quotes would be escaped.
        key = f',"{name}":'.encode()
        start = line.find(key, done) + len(key)
        if start >= len(key) and (parsed := parse_rows(line, start)):
            rest += [line[done:start], b'"packed"']
            packed[name], done = parsed
    record = json.loads(b"".join([*rest, line[done:]]))
    if any(record.get(name) != "packed" for name in packed):  # it was the field of an inner object
        return json.loads(line)
    return record | packed


def as_packed(rows: PackedRows | Sequence[Sequence[Any]], kinds: str) -> PackedRows:
    """For rows that are known to be of these kinds."""
    if isinstance(rows, PackedRows):
        return rows
    texts: dict[Any, int] = numbering()
    cells = zip(*rows, strict=True) if rows else [()] * len(kinds)
    columns = [
        column(map(texts.__getitem__, each) if kind == "s" else each) for kind, each in zip(kinds, cells, strict=True)
    ]
    return PackedRows(columns, kinds, list(texts))
