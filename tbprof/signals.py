"""Signal handlers that last for one block."""

import contextlib
import signal
from collections.abc import Callable, Iterable, Iterator
from types import FrameType


def not_ignored(numbers: Iterable[int]) -> list[int]:
    """A signal that tbprof was told to ignore, as by nohup, stays ignored, for the server too."""
    return [number for number in numbers if signal.getsignal(number) is not signal.SIG_IGN]


@contextlib.contextmanager
def handling(numbers: Iterable[int], handler: Callable[[int, FrameType | None], object]) -> Iterator[None]:
    earlier = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, previous in earlier.items():
            signal.signal(number, previous)
