"""The client that sends a tour or a session, and times each request itself."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from urllib.parse import quote, unquote

from tbprof.compare.answers import Answers, Client, Route, select
from tbprof.errors import UserError
from tbprof.recording.masking.urls import fold_after, fold_ids
from tbprof.traffic.address import Address
from tbprof.traffic.client import NoAnswer, Request, Response, send
from tbprof.traffic.dashboards.visit import visit_all
from tbprof.traffic.replay import LOGIN_HINT, wants_login
from tbprof.traffic.session import Session

# So that TensorBoard's routes have the names that its integration gives them in a report.
fold_after("experiment")


class Visitor(Client):
    def __init__(
        self, side: str, address: Address, startup: int, session: Session | None, wanted: Sequence[str]
    ) -> None:
        super().__init__(side, address, startup)
        self._session = session
        self._wanted = wanted
        self._itinerary: list[tuple[Request, Answers]] = []
        self._undigested: list[tuple[Answers, Response]] = []

    def first_pass(self) -> Iterator[Response]:
        if self._session is not None:
            for request, entry in zip(self._session.requests_for(self.address), self._session.entries, strict=True):
                yield self._ask(request, self._add(request, entry.status))
            return
        # Each server is toured on its own answers, as the ids of its images may differ from the other's.
        visit = visit_all(self.address, self.warnings)
        batch = next(visit)
        while True:
            responses = []
            for request in batch:
                responses.append(self._ask(request, self._add(request, None)))
                yield responses[-1]
            try:
                batch = visit.send(responses)
            except StopIteration:
                return

    def warm_pass(self) -> Iterator[Response]:
        return (self._ask(request, answers) for request, answers in self._itinerary)

    def pass_time(self) -> int:
        return sum(answers.times[0] for _, answers in self._itinerary)

    def catch_up(self) -> None:
        for answers, response in self._undigested:
            answers.bodies.add(_digest(response))
        self._undigested.clear()

    def _add(self, request: Request, recorded_status: int | None) -> Answers:
        answers = Answers(recorded_status)
        route = Route(request.method, fold_ids(unquote(request.path.removeprefix(quote(self.address.prefix)))))
        self.routes[route].append(answers)
        # Send all of a session, whose requests may depend on each other. A tour only reads, so it can skip routes.
        if self._session is not None or select([route], self._wanted):
            self._itinerary.append((request, answers))
        return answers

    def _ask(self, request: Request, answers: Answers) -> Response:
        try:
            response = send(self.address, request)
        except NoAnswer as error:
            raise UserError(f"--{self.side}: {error}") from error
        answers.times.append(response.elapsed)
        answers.statuses.add(response.status)
        # Compare only the first two bodies. The second shows whether a cache changes the answer.
        if len(answers.times) <= 2:
            self._undigested.append((answers, response))
        if self._session is not None and not self.warnings and wants_login(response, answers.recorded_status):
            self.warnings.append(LOGIN_HINT)
        return response


def _digest(response: Response) -> bytes:
    content = response.content()
    # The order of a JSON object's keys means nothing, and often follows a hash seed.
    if content[:1] in (b"{", b"[") and (value := response.json()) is not None:
        content = json.dumps(value, sort_keys=True).encode()
    return hashlib.blake2b(content, digest_size=16).digest()
