"""How many units were running, or waiting, at once."""

from array import array
from bisect import bisect_right
from itertools import accumulate

_LATEST = 2**61  # a damaged recording can have any times


class Crowd:
    """A set of stretches of time. There can be millions, so they are packed."""

    def __init__(self) -> None:
        # Twice the moment, and 1 more for a start. So an end sorts before a start at the same moment.
        self._edges = array("q")
        self._steps: tuple[array[int], array[int], array[float]] | None = None

    def add(self, start: int, end: int) -> None:
        if -_LATEST < start < end < _LATEST:
            self._edges.extend((2 * start + 1, 2 * end))

    def _sorted(self) -> "tuple[array[int], array[int], array[float]]":
        """Each moment at which the count changes, the count from then on, and the area under the count until then."""
        if self._steps is None:
            edges = array("q", sorted(self._edges))
            moments = array("q", (edge >> 1 for edge in edges))
            counts = array("q", accumulate(1 if edge & 1 else -1 for edge in edges))
            steps = (
                count * (after - moment) for count, moment, after in zip(counts, moments, moments[1:], strict=False)
            )
            self._steps = moments, counts, array("d", accumulate(steps, initial=0))
        return self._steps

    @property
    def peak(self) -> int:
        return max(self._sorted()[1], default=0)

    @property
    def total(self) -> float:
        """The sum of their lengths."""
        return self._sorted()[2][-1]

    @property
    def span(self) -> int:
        """From the first start to the last end."""
        moments = self._sorted()[0]
        return moments[-1] - moments[0] if moments else 0

    def _area_until(self, moment: int) -> float:
        moments, counts, areas = self._sorted()
        place = bisect_right(moments, moment) - 1
        return areas[place] + counts[place] * (moment - moments[place]) if place >= 0 else 0

    def during(self, start: int, end: int) -> float:
        """How much of them, in all, lies between these moments."""
        return self._area_until(end) - self._area_until(start)
