"""Small aligned tables, and the units that go in them."""

import unicodedata
from collections.abc import Iterable, Sequence

from tbprof.model import BYTES, NANOSECONDS, TIME, Amounts, Measure
from tbprof.terminal import printable

UNKNOWN = "-"
_GAP = "  "


def _width(text: str) -> int:
    """In a terminal's cells: East Asian characters take two, and combining marks none."""
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(char) else 1 + (unicodedata.east_asian_width(char) in "WF") for char in text)


def table(headers: Sequence[str], rows: Iterable[Sequence[object]], align: str) -> str:
    """Lay out rows. `align` has an "l" or an "r" for each column.

    No library does this for us, as importing one took a sixth of a short run's time.
    """
    cells = [[UNKNOWN if cell is None else printable(str(cell)).strip() for cell in row] for row in rows]
    columns = []
    for side, header, *column in zip(align, headers, *cells, strict=True):
        width = max([_width(header + _GAP), *map(_width, column)])
        padded = ((text, " " * (width - _width(text))) for text in (header, *column))
        columns.append([text + blanks if side == "l" else blanks + text for text, blanks in padded])
    return "\n".join(_GAP.join(row).rstrip() for row in zip(*columns, strict=True))


def duration(nanoseconds: float | None) -> str:
    if nanoseconds is None:
        return UNKNOWN
    if nanoseconds >= NANOSECONDS:
        return f"{nanoseconds / NANOSECONDS:,.2f} s"
    if nanoseconds >= 1_000_000:
        return f"{nanoseconds / 1_000_000:.1f} ms"
    return f"{nanoseconds / 1_000_000:.3f} ms"


def size(count: float | None) -> str:
    if count is None:
        return UNKNOWN
    for unit, scale in (("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if count >= scale:
            return f"{count / scale:.1f} {unit}"
    return f"{count:.0f} B"


def amount(measure: str, value: float) -> str:
    unit = Measure.named(measure).unit
    return duration(value) if unit == TIME else size(value) if unit == BYTES else f"{value:,.0f}"


def wall_cpu_and_waiting(amounts: Amounts) -> list[str]:
    wall, cpu = amounts["wall"], amounts["cpu"]
    return [duration(wall), duration(cpu), duration(max(wall - cpu, 0))]
