"""Reads a pstats file. `marshal` can crash or exhaust memory on damaged input, so this decodes the few types itself."""

import math
import struct
from pathlib import Path
from typing import Any

from tbprof.errors import UserError
from tbprof.model import MAIN, NANOSECONDS, Amounts, Call, Cost, Edge, Function, Label, Profile
from tbprof.recording.paths import Shortener

MAX_BYTES = 512 * 2**20
_MAX_DEPTH = 8
_MAX_SECONDS = 1e9
_REMEMBERED = 0x80
_END = object()
_LABEL = Label(0, "", MAIN)


class _Decoder:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._position = 0
        self._remembered: list[Any] = []

    def _take(self, count: int) -> bytes:
        end = self._position + count
        if count < 0 or end > len(self._data):
            raise ValueError("it is cut short")
        taken = self._data[self._position : end]
        self._position = end
        return taken

    def _int(self) -> int:
        return int.from_bytes(self._take(4), "little", signed=True)

    def _long(self) -> int:
        digits = self._int()
        if not 0 <= digits <= 5:
            raise ValueError("it holds a count that cannot be")
        return sum(int.from_bytes(self._take(2), "little") << (15 * place) for place in range(digits))

    def _dict(self, depth: int) -> dict[Any, Any]:
        items = {}
        while (key := self.value(depth)) is not _END:
            # Checked before it is hashed: references can build a key of any depth.
            if not (isinstance(key, tuple) and list(map(type, key)) == [str, int, str]):
                raise ValueError("a key in it is not a function")
            items[key] = self.value(depth)
        return items

    def value(self, depth: int = 0) -> Any:
        if depth > _MAX_DEPTH:
            raise ValueError("it is nested too deeply")
        code = self._take(1)[0]
        kind = chr(code & ~_REMEMBERED)
        if kind == "r":
            index = self._int()
            if not 0 <= index < len(self._remembered):
                raise ValueError("it refers to data that it does not hold")
            return self._remembered[index]
        slot = len(self._remembered)
        if code & _REMEMBERED:
            self._remembered.append(None)
        value: Any
        if kind == "i":
            value = self._int()
        elif kind == "g":
            (value,) = struct.unpack("<d", self._take(8))
        elif kind in "()":
            value = tuple(self.value(depth + 1) for _ in range(self._take(1)[0] if kind == ")" else self._int()))
        elif kind in "zZaAuts":
            value = self._take(self._take(1)[0] if kind in "zZ" else self._int()).decode("utf-8", "replace")
        elif kind == "{":
            value = self._dict(depth + 1)
        elif kind == "l":
            value = self._long()
        elif kind == "0":
            value = _END
        else:
            raise ValueError("it holds something other than profile data")
        if code & _REMEMBERED:
            self._remembered[slot] = value
        return value


def _cost(calls: Any, primitive: Any, own: Any, total: Any) -> Cost:
    counts_fit = all(isinstance(count, int) and count >= 0 for count in (calls, primitive))
    times_fit = all(isinstance(t, int | float) and math.isfinite(t) and abs(t) < _MAX_SECONDS for t in (own, total))
    if not (counts_fit and times_fit):
        raise ValueError("a row holds something other than counts and times")
    # yappi's convert2pstats swaps the two counts, and the total is never the smaller.
    calls, primitive = max(calls, primitive), min(calls, primitive)
    own, total = (max(round(time * NANOSECONDS), 0) for time in (own, total))
    return Cost(calls, primitive, own=Amounts(wall=own), total=Amounts(wall=total))


def _to_profile(table: Any, path: Path) -> Profile:
    if not isinstance(table, dict):
        raise ValueError("it holds something other than profile data")
    if not table:
        raise ValueError("it lists no functions")
    profile = Profile("pstats", ("wall",), target=str(path), source=str(path), labelled=False, states_clock=False)
    shortener = Shortener([str(Path.cwd())])

    def function(key: tuple[str, int, str]) -> Function:
        return shortener.function(key[2], key[0], key[1])

    for key, row in table.items():
        if not (isinstance(row, tuple) and len(row) == 5 and isinstance(row[4], dict)):
            raise ValueError("a row has the wrong shape")
        profile.calls.append(Call(_LABEL, function(key), _cost(*row[:4])))
        for caller, figures in row[4].items():
            # The pure-Python `profile` module keeps only a count for each caller.
            figures = figures if isinstance(figures, tuple) and len(figures) == 4 else (figures, figures, 0, 0)
            profile.edges.append(Edge(_LABEL, function(caller), function(key), _cost(*figures)))
    return profile


def load_pstats(path: Path) -> Profile:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from error
    try:
        if not data:
            raise ValueError("it is empty")
        if len(data) > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES >> 20} MiB")
        if data.startswith(b'{"'):
            raise ValueError("it is JSON. For a recording, give its folder")
        return _to_profile(_Decoder(data).value(), path)
    except ValueError as fault:
        raise UserError(f"{path} is not a pstats file, or is damaged: {fault}.") from None
