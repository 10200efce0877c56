"""The running totals that `profiler.dumps` prints, in MXNet's layout."""

from __future__ import annotations

import json
from collections.abc import Iterator

from tbprof.markers.run import Row

SORT_KEYS = ("total", "avg", "min", "max", "count")
MAX_NAMES = 10_000  # programs put serial numbers in names, and memory must stay bounded
OTHER = "(other)"

# MXNet files counters under "Memory".
_SECTIONS = {"task": "Time", "frame": "Time", "event": "Time", "counter": "Memory", "marker": "Markers"}
_TITLES = {"Time": "spans, in ms", "Memory": "counters", "Markers": "markers"}

Figures = dict[str, float]


class _Total:
    __slots__ = ("count", "greatest", "last", "least", "sum")

    def __init__(self, first: float) -> None:
        self.count = 1
        self.sum = self.least = self.greatest = self.last = first

    def add(self, amount: float) -> None:
        self.count += 1
        self.sum += amount
        self.last = amount
        self.least = min(self.least, amount)
        self.greatest = max(self.greatest, amount)

    def figures(self, section: str) -> Figures:
        if section == "Markers":
            return {"Count": self.count}
        spread = {"Min": self.least, "Max": self.greatest, "Avg": self.sum / self.count}
        return {"Count": self.count, **({"Total": self.sum} if section == "Time" else {"Last": self.last}), **spread}


def _printable(text: str) -> str:
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def _table(rows: dict[str, Figures]) -> Iterator[str]:
    cells = [["Name", *next(iter(rows.values()))]]
    for name, figures in rows.items():
        cells.append([_printable(name), *(str(n) if isinstance(n, int) else f"{n:.4f}" for n in figures.values())])
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for name, *numbers in cells:
        yield "  ".join([name.ljust(widths[0]), *map(str.rjust, numbers, widths[1:])])


class Totals:
    def __init__(self) -> None:
        self._totals: dict[tuple[str, str, str], _Total] = {}

    def add(self, row: Row) -> None:
        kind, name, _, _, duration, domain, value, _ = row
        section = _SECTIONS.get(kind)
        if section is None:
            return
        key, amount = (section, domain or kind, name), duration / 1e6 if section == "Time" else value
        if key not in self._totals and len(self._totals) >= MAX_NAMES:
            key = (section, OTHER, OTHER)
        if key in self._totals:
            self._totals[key].add(amount)
        else:
            self._totals[key] = _Total(amount)

    def _sections(self, sort_by: str, ascending: bool) -> dict[str, dict[str, dict[str, Figures]]]:
        def rank(figures: Figures) -> float:
            return figures.get(sort_by.title(), figures.get("Last", figures["Count"]))

        rows = {
            (section, domain, name): total.figures(section) for (section, domain, name), total in self._totals.items()
        }
        sections: dict[str, dict[str, dict[str, Figures]]] = {section: {} for section in _TITLES}
        for section, domain, name in sorted(rows, key=lambda key: rank(rows[key]), reverse=not ascending):
            sections[section].setdefault(domain, {})[name] = rows[section, domain, name]
        return sections

    def as_json(self, sort_by: str, ascending: bool) -> str:
        units = {"Time": "ms", "Memory": "as given"}
        return json.dumps({**self._sections(sort_by, ascending), "Unit": units}, indent=2)

    def as_table(self, sort_by: str, ascending: bool) -> str:
        lines = ["Profile Statistics:"]
        for section, domains in self._sections(sort_by, ascending).items():
            for domain, rows in sorted(domains.items()):
                lines += ["", f"{_printable(domain)} ({_TITLES[section]})", *_table(rows)]
        return "\n".join(lines) + "\n"
