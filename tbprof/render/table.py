"""Small aligned tables, and the units that go in them."""

from collections.abc import Iterable, Sequence

from tabulate import tabulate

from tbprof.model import BYTES, NANOSECONDS, TIME, Amounts, Measure
from tbprof.terminal import printable

UNKNOWN = "-"


def table(headers: Sequence[str], rows: Iterable[Sequence[object]], align: str) -> str:
    """Lay out rows. `align` has an "l" or an "r" for each column."""
    cells = [[UNKNOWN if cell is None else printable(str(cell)) for cell in row] for row in rows]
    columns = ["left" if side == "l" else "right" for side in align] if cells else None
    text = tabulate(cells, headers, tablefmt="plain", disable_numparse=True, colalign=columns)
    return "\n".join(line.rstrip() for line in text.split("\n"))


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
