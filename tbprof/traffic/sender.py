"""Sending many requests, several at a time, until told to stop."""

import queue
import threading
from collections.abc import Iterable, Iterator

from tbprof.traffic.address import Address
from tbprof.traffic.client import NoAnswer, Request, Response, send

_STOP_POLL_SECONDS = 0.05
# Ctrl-C can reach the server a moment before tbprof learns of it, and that is no fault of the server's.
_STOP_GRACE_SECONDS = 0.3


class Stopped(Exception):
    """The run was asked to stop before every request was answered."""


def send_all(
    address: Address, requests: Iterable[Request], concurrency: int, stop: threading.Event
) -> Iterator[tuple[int, Response | NoAnswer]]:
    """Yield each request's position and outcome as it arrives, with at most `concurrency` under way.

    A dropped connection is an outcome, as one broken route should not end the run. A refused one raises NoAnswer.
    """
    outcomes: queue.Queue[tuple[int, Response | Exception]] = queue.Queue()

    def fetch(position: int, request: Request) -> None:
        try:
            outcomes.put((position, send(address, request)))
        except Exception as error:
            outcomes.put((position, error))

    def next_outcome() -> tuple[int, Response | NoAnswer]:
        while not stop.is_set():
            try:
                position, outcome = outcomes.get(timeout=_STOP_POLL_SECONDS)
            except queue.Empty:
                continue
            if isinstance(outcome, NoAnswer) and stop.wait(_STOP_GRACE_SECONDS):
                break
            if isinstance(outcome, Response) or (isinstance(outcome, NoAnswer) and not outcome.refused):
                return position, outcome
            raise outcome
        raise Stopped

    under_way = 0
    for position, request in enumerate(requests):
        if stop.is_set():
            raise Stopped
        # A daemon, so that a request which the server never answers cannot keep tbprof alive.
        threading.Thread(target=fetch, args=(position, request), name="tbprof-request", daemon=True).start()
        under_way += 1
        if under_way >= concurrency:
            yield next_outcome()
            under_way -= 1
    for _ in range(under_way):
        yield next_outcome()


def answers(
    address: Address, requests: Iterable[Request], concurrency: int, stop: threading.Event
) -> Iterator[tuple[int, Response]]:
    """As `send_all`, for callers that cannot go on without every answer."""
    for position, outcome in send_all(address, requests, concurrency, stop):
        if isinstance(outcome, NoAnswer):
            raise outcome
        yield position, outcome
