"""The client that runs the user's own command. tbprof times the command, and the server's agent its units of work."""

import tempfile
import threading
import time
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from tbprof.compare.answers import Answers, Client, Round, Route
from tbprof.errors import UserError
from tbprof.recording import writer
from tbprof.recording.masking.urls import NO_ROUTE, OTHER
from tbprof.recording.records import read_records
from tbprof.supervise.drive import drive
from tbprof.traffic.address import Address

WHOLE_COMMAND = Route("", "the --drive command")
_NOT_WAITED_FOR = writer.UNFINISHED | writer.INTERRUPTED | writer.LONG_LIVED
_LINES_SHOWN = 20
_ROUTES_NAMED = 3


class Driver(Client):
    fewest_passes = 2  # few, because one pass may take many seconds

    def __init__(self, side: str, address: Address, startup: int, command: str) -> None:
        super().__init__(side, address, startup)
        self._command = command
        self._whole = Answers(statuses={200})
        self._starts: list[int] = []
        self.routes[WHOLE_COMMAND].append(self._whole)

    def first_pass(self) -> Iterator[None]:
        # Capture the command's output, as standard output is for the verdict.
        with tempfile.TemporaryFile() as output:
            self._starts.append(time.monotonic_ns())
            try:
                drive(self._command, self.address, threading.Event(), output)
            except UserError as error:
                output.seek(0)
                printed = output.read().decode(errors="replace").splitlines()[-_LINES_SHOWN:]
                raise UserError("\n".join([f"--{self.side}: {error}", *printed])) from error
            self._whole.times.append(time.monotonic_ns() - self._starts[-1])
        yield None

    def warm_pass(self) -> Iterator[None]:
        return self.first_pass()

    def pass_time(self) -> int:
        return self._whole.times[0]

    def catch_up(self) -> None:
        """This client puts off no work."""

    def read_units(self, recording: Path) -> None:
        """Call once the server has ended. A route's time in a pass is the mean of its units."""
        durations: dict[Route, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
        statuses: dict[Route, set[int]] = defaultdict(set)
        for start, name, duration, status, flags in sorted(_units(recording)):
            number = bisect_right(self._starts, start) - 1
            if (
                number >= 0
                and start <= self._starts[number] + self._whole.times[number]
                and not flags & _NOT_WAITED_FOR
                and not name.endswith((NO_ROUTE, OTHER))
            ):
                method, _, template = name.partition(" ")
                route = Route(method, template) if method.isupper() else Route("", name)
                durations[route][number].append(max(duration, 1))
                # Whether an answer is a 200 or a 304 is up to the browser's cache.
                statuses[route].add(500 if flags & writer.RAISED else status if status >= 400 else 200)
        for route, passes in durations.items():
            first, *later = passes.values()
            times = [first[0], *(sum(units) // len(units) for units in later)]
            self.routes[route].append(Answers(None, times, statuses[route], requests=len([first, *later][-1])))


def keep_shared_routes(rounds: Sequence[Round]) -> list[str]:
    """Drop the routes that some pass lacks, such as a poll on a timer, and return a warning of them."""
    clients = [client for each in rounds for client in each]
    passes = len(clients[0].routes[WHOLE_COMMAND][0].times)
    dropped = [
        route
        for route in dict.fromkeys(route for client in clients for route in client.routes)
        if not all(route in client.routes and len(client.routes[route][0].times) == passes for client in clients)
    ]
    for client in clients:
        for route in dropped:
            client.routes.pop(route, None)
    rest = f" and {len(dropped) - _ROUTES_NAMED:,} more" if len(dropped) > _ROUTES_NAMED else ""
    names = ", ".join(map(str, dropped[:_ROUTES_NAMED])) + rest
    return [f"not judged, as the command did not reach them in every pass: {names}"] if dropped else []


def _units(recording: Path) -> Iterator[tuple[int, str, int, int, int]]:
    for path in recording.glob("[0-9]*.jsonl"):
        for _, record in read_records(path):
            if record["type"] == "requests":
                for _thread, _role, name, start, duration, status, _size, flags, *_ in record["rows"]:
                    yield start, name, duration, status, flags
