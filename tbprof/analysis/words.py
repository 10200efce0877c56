"""Figures as a sentence has them, which is with fewer digits than a table."""

from tbprof.model import NANOSECONDS


def time(nanoseconds: float) -> str:
    seconds = nanoseconds / NANOSECONDS
    if seconds >= 0.9995:
        return f"{seconds:,.{0 if seconds >= 99.95 else 1}f} s"
    milliseconds = seconds * 1000
    return f"{milliseconds:.{0 if milliseconds >= 9.95 else 1 if milliseconds >= 0.995 else 2}f} ms"


def size(count: float) -> str:
    for unit, scale in (("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if count >= 0.9995 * scale:
            return f"{count / scale:,.{0 if count >= 9.95 * scale else 1}f} {unit}"
    return f"{count:.0f} B"


def share(part: float, whole: float) -> str:
    return f"{min(part / whole, 1) if whole else 0:.0%}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
