"""The requests to one server in one round, and what came back."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import NamedTuple
from urllib.parse import quote, unquote

from tbprof.agent.work.route_names import fold_path
from tbprof.errors import UserError
from tbprof.traffic.address import Address
from tbprof.traffic.client import NoAnswer, Request, Response, send
from tbprof.traffic.dashboards.visit import visit_all
from tbprof.traffic.session import Session


class Route(NamedTuple):
    method: str
    template: str

    def __str__(self) -> str:
        return f"{self.method} {self.template}"


@dataclass
class Answers:
    """One request's answers: the first pass, then each warmed-up one."""

    request: Request
    recorded_status: int | None
    times: list[int] = field(default_factory=list)
    statuses: set[int] = field(default_factory=set)
    bodies: set[bytes] = field(default_factory=set)  # digests


class Visitor:
    """Sends a pass one request at a time, yielding after each so that the other server can take its turn."""

    def __init__(self, side: str, address: Address, startup: int, session: Session | None) -> None:
        self.address = address
        self.startup = startup
        self.routes: dict[Route, list[Answers]] = defaultdict(list)
        self.itinerary: list[Answers] = []
        self.warnings: list[str] = []
        self._side = side
        self._session = session
        self._undigested: list[tuple[Answers, Response]] = []

    def first_pass(self) -> Iterator[Response]:
        if self._session is not None:
            for request, entry in zip(self._session.requests_for(self.address), self._session.entries, strict=True):
                yield self._ask(self._add(request, entry.status))
            return
        # Each server is toured on its own answers, as the ids of its images may differ from the other's.
        visit = visit_all(self.address, self.warnings)
        batch = next(visit)
        while True:
            responses = []
            for request in batch:
                responses.append(self._ask(self._add(request, None)))
                yield responses[-1]
            try:
                batch = visit.send(responses)
            except StopIteration:
                return

    def warm_pass(self) -> Iterator[Response]:
        return (self._ask(answers) for answers in self.itinerary)

    def digest_bodies(self) -> None:
        """Call between pairs of requests: inside a pair, the pause would treat its two halves unequally."""
        for answers, response in self._undigested:
            answers.bodies.add(_digest(response))
        self._undigested.clear()

    def _add(self, request: Request, recorded_status: int | None) -> Answers:
        answers = Answers(request, recorded_status)
        path = unquote(request.path.removeprefix(quote(self.address.prefix)))
        self.routes[Route(request.method, fold_path(path))].append(answers)
        self.itinerary.append(answers)
        return answers

    def _ask(self, answers: Answers) -> Response:
        try:
            response = send(self.address, answers.request)
        except NoAnswer as error:
            raise UserError(f"--{self._side}: {error}") from error
        answers.times.append(response.elapsed)
        answers.statuses.add(response.status)
        # A first answer and a repeated one, which a cache may have spoiled, stand for the rest.
        if len(answers.times) <= 2:
            self._undigested.append((answers, response))
        return response


def take_turns(visitors: Sequence[Visitor], warm: bool, swapped: bool) -> None:
    """Make one pass on each server, in the order A B, B A, A B..., or its mirror image."""
    passes = [visitor.warm_pass() if warm else visitor.first_pass() for visitor in visitors]
    if swapped:
        passes.reverse()
    while next(zip_longest(*passes), None):
        passes.reverse()
        for visitor in visitors:
            visitor.digest_bodies()


def _digest(response: Response) -> bytes:
    content = response.content()
    # The order of a JSON object's keys means nothing, and often follows a hash seed.
    if content[:1] in (b"{", b"[") and (value := response.json()) is not None:
        content = json.dumps(value, sort_keys=True).encode()
    return hashlib.blake2b(content, digest_size=16).digest()
