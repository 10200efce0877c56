"""Gives the shape of whatever a program passes to a driver as its statement, and remembers recent ones."""

from __future__ import annotations

from tbprof.recording.masking.sql.shapes import UNREADABLE, Shape, shape_of
from tbprof.recording.masking.sql.tokens import MOST_READ, with_plain_values

_MOST_CHARACTERS_REMEMBERED = 1_000_000
_SIZE_OF_AN_ENTRY = 200
_MOST_ACCEPTED = 5000
_AS_FAR_AS_READ = slice(MOST_READ + 1)

_shapes: dict[tuple[str, str, bool], Shape] = {}
_characters_remembered = 0
_accepted: set[str] = set()  # the shapes of statements that have succeeded


def _remembered(text: str, dialect: str, failed: bool) -> Shape:
    global _characters_remembered
    if found := _shapes.get((text, dialect, failed)):
        return found
    text = with_plain_values(text)
    if found := _shapes.get((text, dialect, failed)):
        return found
    _characters_remembered += len(text) + _SIZE_OF_AN_ENTRY
    if _characters_remembered > _MOST_CHARACTERS_REMEMBERED:
        _shapes.clear()
        _characters_remembered = 0
    found = _shapes[text, dialect, failed] = shape_of(text, dialect, failed)
    return found


def shape(text: object, dialect: str, failed: bool = False) -> Shape:
    # A slice of a subclass is a plain copy, so no object of the program's is kept or called.
    if isinstance(text, str):
        start = str.__getitem__(text, _AS_FAR_AS_READ)
    elif isinstance(text, bytes):
        # With one character for each byte, a text that was cut here is still seen to be too long.
        encoding = "latin-1" if len(text) > MOST_READ else "utf-8"
        start = str(bytes.__getitem__(text, _AS_FAR_AS_READ), encoding, "replace")
    else:
        return Shape(UNREADABLE)
    found = _remembered(start, dialect, False)
    if failed:
        # One that fails only now and then, by a time-out or a duplicate key, stays in its row, which is stored anyway.
        return found if found.text in _accepted else _remembered(start, dialect, True)
    if len(_accepted) < _MOST_ACCEPTED:
        _accepted.add(found.text)
    return found
