"""What one server answered in one round, whoever asked it."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import NamedTuple

from tbprof.traffic.address import Address


class Route(NamedTuple):
    method: str  # empty for a rerun or a callback
    template: str

    def __str__(self) -> str:
        return f"{self.method} {self.template}".lstrip()


def select(routes: Collection[Route], wanted: Sequence[str]) -> list[Route]:
    """For each value of --route, the route of that name or, as in a report, those that have it in their names."""
    found: set[Route] = set()
    for text in wanted:
        named = [route for route in routes if text == str(route)]
        found.update(named or (route for route in routes if text.lower() in str(route).lower()))
    return [route for route in routes if route in found or not wanted]


@dataclass
class Answers:
    """One request's answers: the first pass, then each warmed-up one."""

    recorded_status: int | None = None
    times: list[int] = field(default_factory=list)
    statuses: set[int] = field(default_factory=set)
    bodies: set[bytes] = field(default_factory=set)  # hashes of the bodies; empty under --drive, where tbprof sees none
    requests: int = 1  # the number of requests in a pass that this entry covers


class Client(ABC):
    """Makes passes over one server. A pass yields after each step, so that the other server can take its turn."""

    fewest_passes = 4

    def __init__(self, side: str, address: Address, startup: int) -> None:
        self.side = side
        self.address = address
        self.startup = startup
        self.routes: dict[Route, list[Answers]] = defaultdict(list)
        self.warnings: list[str] = []

    @abstractmethod
    def first_pass(self) -> Iterator[object]: ...

    @abstractmethod
    def warm_pass(self) -> Iterator[object]: ...

    @abstractmethod
    def pass_time(self) -> int:
        """What a warmed-up pass can be expected to take, going by the first."""

    @abstractmethod
    def catch_up(self) -> None:
        """Do any work that was put off. Called between pairs of steps, so that both steps of a pair are timed alike."""


class Round(NamedTuple):
    base: Client
    head: Client


def take_turns(clients: Sequence[Client], warm: bool, swapped: bool) -> None:
    """Make one pass on each server, in the order A B, B A, A B..., or its mirror image."""
    passes = [client.warm_pass() if warm else client.first_pass() for client in clients]
    if swapped:
        passes.reverse()
    while next(zip_longest(*passes), None):
        passes.reverse()
        for client in clients:
            client.catch_up()
