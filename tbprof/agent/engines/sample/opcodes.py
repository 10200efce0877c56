"""What c/sampler/callees.c needs to know of this Python's bytecode."""

from __future__ import annotations

from opcode import hasjabs, hasjrel, opmap


def _kind(name: str, number: int) -> str:
    if name in ("BEFORE_WITH", "SETUP_WITH"):
        return "w"
    if number in hasjabs:
        return "a"
    if number in hasjrel:
        return " " if "BACKWARD" in name else "j"
    if name.startswith("CALL") and not name.startswith("CALL_INTRINSIC"):
        return "c"
    return {"PRECALL": "p", "EXTENDED_ARG": "e", "CACHE": "_"}.get(name, " ")


def kinds() -> bytes:
    """A letter for each opcode."""
    known = {number: _kind(name, number) for name, number in opmap.items()}
    return "".join(known.get(number, " ") for number in range(256)).encode()
