"""Masks names that already have figures of their own."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Container


class Renaming(dict[str, str]):
    """Each name's masked form. Names that were different stay so, by a number, or their figures would be added up."""

    def __init__(self, mask: Callable[[str], str], names: Container[str], shared: Container[str] = ()) -> None:
        """`names` has all that will be looked up. The masked names in `shared` are meant to be added up."""
        self._mask, self._names, self._shared = mask, names, shared
        self._uses: Counter[str] = Counter()

    def __missing__(self, name: str) -> str:
        masked = self._mask(name)
        if masked != name and masked not in self._shared:
            self._uses[masked] += 1
            number = self._uses[masked] + (masked in self._names)
            masked += f" #{number}" if number > 1 else ""
        self[name] = masked
        return masked
