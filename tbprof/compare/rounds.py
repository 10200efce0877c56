"""Running the rounds. Each has a fresh process for either side, and the side that goes first alternates."""

import contextlib
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from tbprof.compare.answers import Client, Round, Route, select, take_turns
from tbprof.compare.driver import Driver, keep_shared_routes
from tbprof.compare.signals import deadline
from tbprof.compare.visitor import Visitor
from tbprof.errors import UserError
from tbprof.model import NANOSECONDS
from tbprof.recording.masking import source
from tbprof.recording.masking.renaming import Renaming
from tbprof.recording.masking.urls import mask_path
from tbprof.runner import Serving, serving
from tbprof.targets.target import Target
from tbprof.traffic.progress import Progress
from tbprof.traffic.session import Session

STARTUP_PATIENCE_SECONDS = 300.0
ONE_AT_A_TIME = (
    "base and head could not run at the same time, so they took turns, which widens the intervals. "
    "Give them different ports, or port 0."
)

# Unless told otherwise, a round makes about this much warmed-up traffic, in an even number of passes.
_WARM_SECONDS = 1.4
_MAX_PASSES = 40


class _CannotShare(Exception):
    """The second server did not start beside the first, most likely because both want one port."""


class Rounds:
    def __init__(
        self,
        base: Target,
        head: Target,
        traffic: str | Session | None,
        repeat: int | None,
        wanted: Sequence[str],
        server_port: int | None,
    ) -> None:
        """`traffic` is a command to run, a session to replay, or None for the tour."""
        self._targets = {"base": base, "head": head}
        self._traffic = traffic
        self._wanted = wanted
        self._server_port = server_port
        # With --server-port both servers want the same port, so they must take turns.
        self._together = server_port is None
        self._servers: list[Serving] = []
        self._masked: Renaming | None = None
        self.repeat = repeat or 0
        self.warnings: list[str] = []

    def run(self, count: int) -> list[Round]:
        rounds = []
        with Progress("compare", "rounds", count) as progress:
            for number in range(count):
                rounds.append(self._round(["head", "base"] if number % 2 else ["base", "head"]))
                self._mask_routes(rounds[-1])
                self._check_wanted(rounds[0])
                progress.advance()
        if isinstance(self._traffic, str):
            self.warnings += keep_shared_routes(rounds)
            self._check_wanted(rounds[0])
        return rounds

    def _mask_routes(self, clients: Round) -> None:
        """Mask a replayed session's paths. A tour's hold no user's data, and the agent has masked those of --drive."""
        if not isinstance(self._traffic, Session):
            return
        if self._masked is None:  # once, so that every client gives a route the same name
            words = source.words_in({path for server in self._servers for path in server.source_files})
            paths = {route.template for route in clients.base.routes}
            self._masked = Renaming(lambda path: mask_path(path, words), paths)
        for client in clients:
            client.routes = {Route(method, self._masked[path]): each for (method, path), each in client.routes.items()}

    def _check_wanted(self, first: Round) -> None:
        routes = dict.fromkeys(route for client in first for route in client.routes)
        for text in self._wanted:
            if not select(routes, [text]):
                raise UserError("\n  ".join([f"--route {text} matches none of the routes:", *map(str, routes)]))

    def _round(self, sides: Sequence[str]) -> Round:
        if self._together:
            try:
                return Round(**self._measure(sides))
            except _CannotShare:
                # A server that is simply broken fails again alone, and its error is shown then.
                self._together = False
                self.warnings.append(ONE_AT_A_TIME)
        return Round(**self._measure(sides[:1]), **self._measure(sides[1:]))

    def _measure(self, sides: Sequence[str]) -> dict[str, Client]:
        with contextlib.ExitStack() as stack:
            clients: dict[str, Client] = {}
            for side in sides:
                try:
                    client = stack.enter_context(self._client(side))
                except UserError as error:
                    raise _CannotShare if clients else error from None
                # With SO_REUSEPORT both can listen on one port, and either might answer.
                if any(other.address[:2] == client.address[:2] for other in clients.values()):
                    raise _CannotShare
                clients[side] = client
            take_turns(list(clients.values()), warm=False, swapped=False)
            self.repeat = self.repeat or _passes_for(clients[sides[0]])
            for number in range(self.repeat):
                take_turns(list(clients.values()), warm=True, swapped=number % 2 == 0)
        return clients

    @contextlib.contextmanager
    def _client(self, side: str) -> Iterator[Client]:
        if not isinstance(self._traffic, str):
            with self._launched(side, None) as server:
                yield Visitor(side, server.address, server.startup, self._traffic, self._wanted)
            return
        with tempfile.TemporaryDirectory(prefix="tbprof-") as recording:
            with self._launched(side, Path(recording)) as server:
                driver = Driver(side, server.address, server.startup, self._traffic)
                yield driver
            driver.read_units(Path(recording))

    @contextlib.contextmanager
    def _launched(self, side: str, recording: Path | None) -> Iterator[Serving]:
        """Loading is waited for here, so that it does not compete with the other side's start-up."""
        with contextlib.ExitStack() as stack:
            too_slow = f"it did not listen on a port within {STARTUP_PATIENCE_SECONDS:g} s."
            launch = serving(self._targets[side], server_port=self._server_port, recording=recording)
            try:
                with deadline(STARTUP_PATIENCE_SECONDS, too_slow):
                    server = stack.enter_context(launch)
                server.wait_until_loaded()
            except UserError as error:
                raise UserError(f"--{side}: {error}") from error
            self._servers.append(server)
            yield server


def _passes_for(client: Client) -> int:
    seconds_for_both = 2 * max(client.pass_time(), 1) / NANOSECONDS
    return max(client.fewest_passes, min(_MAX_PASSES, 2 * round(_WARM_SECONDS / seconds_for_both / 2)))
