"""Reads the records of one recording file, and checks each against the format so that later code can trust it."""

import gzip
import math
import zlib
from collections.abc import Iterator, Sequence
from io import BufferedIOBase
from pathlib import Path
from typing import Any, NamedTuple

from tbprof.errors import UserError
from tbprof.model.columns import PackedRows
from tbprof.recording import packed
from tbprof.recording.writer import FORMAT_VERSION

Record = dict[str, Any]

MAX_LINE_BYTES = 256 * 2**20
_LIMIT = 2**63


class _Named(NamedTuple):
    """Ends a row with as many figures of one kind as the record's `columns` has names."""

    kind: str
    otherwise: int = 0  # how many, in a record that has no `columns`


# A field is a kind of value, a list of one kind, a tuple that gives the columns of a list of rows, or a dictionary
# that gives the fields of a list of objects. A name that ends in "?" may be missing, or null.
# Kinds: "n" a count or time, "i" any integer, "x" any finite number, "s" text, "b" a boolean.
_FIELDS: dict[str, dict[str, Any]] = {
    "run": {
        "version": "n",
        "mode": "s",
        "clocks": ["s"],
        "measures?": ["s"],
        "again?": ["s"],
        "masked?": "b",
        "traffic?": "s",
        "target": "s",
        "cwd": "s",
        "started": "x",
        "time": "n",
        "sample_interval": "n",
        "children": "b",
        "keeps_urls?": "b",
    },
    "clock": {"time": "n", "epoch": "n", "utc_offset": "i", "zone": "s"},
    "observed": {"pid": "n", "parent": "n", "command": "s", "cpu": "n", "memory": "n"},
    "ended": {"time": "n", "status": "i", "stopped": "b"},
    "process": {
        "pid": "n",
        "parent": "n",
        "time": "n",
        "forked": "b",
        "argv": ["s"],
        "stdlib": "s",
        "executable?": "s",
    },
    "modules": {"files": ["s"]},
    "engine": {"knows": ["s"]},
    "search_path": {"folders": ["s"]},
    "mark": {"name": "s", "time": "n"},
    "note": {"topic": "s", "text": "s"},
    "activity": {"tag": "n", "kind": "s", "route": "s", "unit?": "s", "role?": "s"},
    "served": {"tag": "n", "route": "s", "time?": "n"},
    "step": {"start": "n", "end": "n"},
    "threads": {"rows": tuple("ns")},
    "more_threads": {"rows": tuple("ns")},
    "hanging": {"time": "n", "rows": tuple("ssnni")},
    "urls": {"rows": tuple("sns")},
    "requests": {"columns?": ["s"], "rows": (*"nssnninn", _Named("i"))},
    "events": {"rows": tuple("ssnnnsxs")},
    "functions": {"rows": tuple("ssin")},
    "calls": {"clock": "s", "rows": tuple("snniiniin"), "edges": tuple("nniiii")},
    "nodes": {"nodes": tuple("inns"), "sites": tuple("nii")},
    "stacks": {
        "columns?": ["s"],
        "nodes?": tuple("inns"),
        "costs": ("n", _Named("i", otherwise=5)),
        "sites?": tuple("nii"),
        "running": ["n"],
        "time": "n",
    },
    "kept_units": {
        "columns": ["s"],
        "units": {"tag": "n", "start": "n", "duration": "n", "why": "s", "rows": ("n", _Named("n"))},
    },
    "held": {
        "nodes": tuple("innsn"),
        "rows": tuple("nnnn"),
        "units": tuple("nn"),
        "blocks": tuple("nnn"),
        "floor": tuple("nn"),
        "growth": "i",
        "from_files": "n",
        "small_objects": "b",
        "profiler?": "n",
        "time": "n",
    },
    "queue": {"number": "n", "kind": "s", "name": "s", "noun": "s", "size": "n", "setting": "s"},
    "holder_stack": {"rows": tuple("ssin")},
    "holders": {"rows": tuple("nsssiin")},
    "gil_holders": {"rows": tuple("nsnsn")},
    "stalls": {"rows": tuple("nnnn")},
    "queries": {"masked?": "b", "rows": tuple("ssssinnnnnn")},
    "statements": {"rows": tuple("sssi")},
    "query_sums": {"rows": tuple("snnnnnnn")},
    "answers": {"rows": tuple("snni")},
    "outbound": {"rows": tuple("snsn")},
    "jobs": {"rows": tuple("sn")},
    "handler": {"route": "s", "name": "s", "path": "s", "first": "n", "line": "n"},
    "template": {"path": "s", "rows": tuple("nn")},
    "alias": {"path": "s", "name": "s"},
    "resident": {"rows": tuple("nn")},
    "user_code": {"packages": ["s"]},
    "known_server": {"name": "s", "advice": "s"},
    "peer": {"package": "s", "name": "s", "advice": "s"},
    "correction": {"corrected": "b", "per_call": "x"},
    "overhead": {"per_call": "n"},
    "calibration": {"python": ["x"], "builtin": ["x"]},
    "listing": {"name": "s", "path": "s", "line": "n", "source": ["s"], "executable": ["n"], "rows": tuple("nnn")},
    "line_hits": {"name": "s", "path": "s", "line": "n", "rows": tuple("nnn")},
    "totals": {"summed_until": "n", "kept_since": "n", "summed": tuple("sn"), "measures": ["s"]},
    "total_names": {"functions": tuple("ssis"), "labels": tuple("nsss")},
    "total_stacks": {"columns": ["s"], "rows": (*"inniiii", _Named("i")), "sampled": "b"},
    "total_calls": {
        "columns": ["s"],
        "rows": (*"nnnii", _Named("i")),
        "edges": (*"nnnii", _Named("i")),
        "lines": (*"nni", _Named("i")),
    },
    "total_units": {
        "columns": ["s"],
        "routes": {"label": "n", "unit": "s", "sums": ["n"], "first": ["i"], "slowest": "n", "latencies": tuple("nn")},
        "queries": tuple("nsnnnnnnn"),
        "listings": {"function": "n", "source": ["s"], "executable": ["n"], "rows": tuple("nnn")},
    },
    "end": {"how": "s", "time": "n", "cpu": "n", "memory": "n"},
}


class DamagedError(UserError):
    def __init__(self, path: Path, line: int | None, fault: str) -> None:
        place = f"{path}, line {line}" if line else str(path)
        super().__init__(f"damaged recording: {place}: {fault}")


def _all_of_kind(values: Sequence[Any], kind: str) -> bool:
    types = set(map(type, values))
    if not values or kind in "sb":
        return types <= {str if kind == "s" else bool}
    if not types <= ({int, float} if kind == "x" else {int}):
        return False
    if kind == "x":
        return all((isinstance(value, float) and math.isfinite(value)) or -_LIMIT < value < _LIMIT for value in values)
    return bool((0 if kind == "n" else -_LIMIT) <= min(values) and max(values) < _LIMIT)


def _invalid_field(entry: Record, fields: dict[str, Any], record: Record) -> str | None:
    for key, shape in fields.items():
        name = key.removesuffix("?")
        if name != key and entry.get(name) is None:
            entry.pop(name, None)
        elif not _fits(entry.get(name), shape, record):
            return name
    return None


def _fits(value: Any, shape: Any, record: Record) -> bool:
    if isinstance(shape, str):
        return _all_of_kind([value], shape)
    if not isinstance(value, list | PackedRows):
        return False
    if isinstance(shape, list):
        return _all_of_kind(value, shape[0])
    if isinstance(shape, dict):
        return all(isinstance(entry, dict) and not _invalid_field(entry, shape, record) for entry in value)
    if not value:
        return True
    if isinstance(named := shape[-1], _Named):
        shape = (*shape[:-1], *named.kind * (len(record["columns"]) if "columns" in record else named.otherwise))
    if isinstance(value, PackedRows):
        pairs = zip(value.kinds, shape, strict=False)
        return len(value.kinds) == len(shape) and all(a == b or (a, b) == ("n", "i") for a, b in pairs)
    if set(map(type, value)) != {list} or set(map(len, value)) != {len(shape)}:
        return False
    return all(map(_all_of_kind, zip(*value, strict=True), shape))


def _parse(path: Path, number: int, line: bytes) -> Record:
    try:
        record = packed.loads(line)
    except (ValueError, RecursionError):
        raise DamagedError(path, number, "this is not JSON") from None
    if not isinstance(record, dict) or not isinstance(record.get("type"), str):
        raise DamagedError(path, number, "this is not a record")
    version = record.get("version", FORMAT_VERSION)
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise UserError(
            f"{path.parent} has format version {version}, and this tbprof reads up to {FORMAT_VERSION}. Upgrade tbprof."
        )
    if name := _invalid_field(record, _FIELDS.get(record["type"], {}), record):
        raise DamagedError(path, number, f"its {record['type']} record has no valid {name!r}")
    return record


def parse_line(path: Path, number: int, line: bytes) -> Record | None:
    """None for a blank line, and for a torn last one, which a kill or a full disk can leave."""
    if line.isspace():
        return None
    try:
        return _parse(path, number, line)
    except DamagedError:
        if line.endswith(b"\n"):
            raise
        return None


def numbered_lines(path: Path, file: BufferedIOBase) -> Iterator[tuple[int, bytes]]:
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES), b""), start=1):
        if len(line) == MAX_LINE_BYTES:
            raise DamagedError(path, number, f"the line is longer than {MAX_LINE_BYTES >> 20} MiB")
        yield number, line
        if not line.endswith(b"\n"):  # the rest of it may be written at any moment, and is no line of its own
            return


def read_lines(path: Path) -> Iterator[tuple[int, bytes]]:
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            yield from numbered_lines(path, file)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise DamagedError(path, None, "it cannot be decompressed") from None
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from error


def read_records(path: Path) -> Iterator[tuple[int, Record]]:
    """Yield each record with its line number."""
    for number, line in read_lines(path):
        if record := parse_line(path, number, line):
            yield number, record
