"""Emphasis for a terminal that wants it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Style:
    colour: bool = False

    def _painted(self, code: str, text: str) -> str:
        return f"\x1b[{code}m{text}\x1b[0m" if self.colour else text

    def heading(self, title: str, aside: str = "") -> str:
        return self._painted("1", title) + (f" ({aside})" if aside else "")

    def warning(self, text: str) -> str:
        return self._painted("33", text)
