"""Decodes a pstats file. `marshal` can crash or exhaust memory on damaged input, or on another Python's code."""

import struct
from typing import Any

SAMPLED = ("__sampled__",)  # a key that marks a sampler's table

_MAX_DEPTH = 8
_MAX_DEPTH_IN_CODE = 150
_REMEMBERED = 0x80
_END = object()
_NOT_PROFILE_DATA = "it holds something other than profile data"
# Constants that only code holds, by how many bytes they take: None, False, Ellipsis, StopIteration and complex.
_FIXED_SIZES = {"N": 0, "F": 0, ".": 0, "S": 0, "y": 16}


def decode(data: bytes) -> Any:
    """Raises ValueError, with the reason."""
    return _Decoder(data).value()


class _Decoder:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._position = 0
        self._remembered: list[Any] = []
        self._in_code = False
        self._before_3_11 = False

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
            if key != SAMPLED and not (isinstance(key, tuple) and list(map(type, key)) == [str, int, str]):
                raise ValueError("a key in it is not a function")
            items[key] = self.value(depth)
        return items

    def _code(self, depth: int) -> str:
        """`python -m profile` names one row by the script's code. Returns the script's name in its place.

        All of it must be read, as it has no stated length and later rows refer to its strings.
        """
        is_outermost, self._in_code = not self._in_code, True
        self._take(20)
        if is_outermost:
            # The bytecode comes next, or before Python 3.11 a module's flags, which never look like the start of bytes.
            self._before_3_11 = self._data[self._position : self._position + 1] not in (b"s", b"\xf3")
        self._take(4 if self._before_3_11 else 0)
        fields = [self.value(depth + 1) for _ in range(8)]
        self._take(4)
        for _ in range(1 if self._before_3_11 else 2):
            self.value(depth + 1)
        self._in_code = not is_outermost
        file = fields[6 if self._before_3_11 else 5]
        if not isinstance(file, str):
            raise ValueError(_NOT_PROFILE_DATA)
        return file

    def _skip_constant(self, kind: str, depth: int) -> None:
        if kind in _FIXED_SIZES:
            self._take(_FIXED_SIZES[kind])
        elif kind == "l":
            self._take(2 * abs(self._int()))
        elif kind in ">:":  # a frozen set or a slice
            for _ in range(self._int() if kind == ">" else 3):
                self.value(depth + 1)
        else:
            raise ValueError(_NOT_PROFILE_DATA)

    def value(self, depth: int = 0) -> Any:
        if depth > (_MAX_DEPTH_IN_CODE if self._in_code else _MAX_DEPTH):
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
        value: Any = None
        if kind == "i":
            value = self._int()
        elif kind == "g":
            (value,) = struct.unpack("<d", self._take(8))
        elif kind in "()":
            value = tuple(self.value(depth + 1) for _ in range(self._take(1)[0] if kind == ")" else self._int()))
        elif kind in "zZaAuts":
            value = self._take(self._take(1)[0] if kind in "zZ" else self._int()).decode("utf-8", "replace")
        elif kind == "T":
            value = True
        elif kind == "c":
            value = self._code(depth)
        elif self._in_code:
            self._skip_constant(kind, depth)
        elif kind == "{":
            value = self._dict(depth + 1)
        elif kind == "l":
            value = self._long()
        elif kind == "0":
            value = _END
        else:
            raise ValueError(_NOT_PROFILE_DATA)
        if code & _REMEMBERED:
            self._remembered[slot] = value
        return value
