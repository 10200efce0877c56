"""Signals as exceptions, so that both servers are stopped on the way out."""

import contextlib
import signal
from collections.abc import Iterator

from tbprof.errors import UserError
from tbprof.signals import handling, not_ignored


class Interrupted(BaseException):
    def __init__(self, number: int) -> None:
        self.number = number


@contextlib.contextmanager
def interruptible() -> Iterator[None]:
    """Raise Interrupted at the first signal to stop. Later ones are ignored: they would cut the clearing up short."""
    numbers = not_ignored((signal.SIGINT, signal.SIGTERM, signal.SIGHUP))

    def interrupt(number: int, _frame: object) -> None:
        for each in numbers:
            signal.signal(each, signal.SIG_IGN)
        raise Interrupted(number)

    with handling(numbers, interrupt):
        yield


@contextlib.contextmanager
def deadline(seconds: float, message: str) -> Iterator[None]:
    def expire(_number: int, _frame: object) -> None:
        raise UserError(message)

    with handling([signal.SIGALRM], expire):
        earlier = signal.setitimer(signal.ITIMER_REAL, seconds)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, *earlier)
