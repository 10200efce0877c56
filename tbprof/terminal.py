"""Keeping untrusted text inert on a terminal, and telling the user what tbprof is doing."""

import contextlib
import sys


def printable(text: str) -> str:
    """Spell out control characters, so that a name can neither drive the terminal nor break a table's row."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def say(message: str) -> None:
    """Write to stderr, as stdout belongs to the server and the report."""
    lines = "\n".join(printable(line) for line in message.split("\n"))
    # After a hang-up there is no terminal to write to, and the profile must still be saved.
    with contextlib.suppress(OSError):
        print(f"tbprof: {lines}", file=sys.stderr, flush=True)
