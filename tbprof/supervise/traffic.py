"""The requests that tbprof itself sends to the server that it records."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tbprof.errors import UserError
from tbprof.supervise.drive import drive
from tbprof.targets.choose import USAGE_ERROR
from tbprof.traffic.address import Address
from tbprof.traffic.applications import TOURED, Application

# Sends requests until it is done or the event is set, and returns warnings for the report.
Traffic = Callable[[Address, threading.Event], list[str]]


@dataclass(frozen=True)
class TrafficOptions:
    tour: bool = False
    replay: Path | None = None
    repeat: int | None = None
    concurrency: int | None = None
    drive: str | None = None
    headers: tuple[str, ...] = ()
    early: bool = False  # also tour once while the data is loading. No flag sets it

    @property
    def kind(self) -> str | None:
        return "tour" if self.tour else "replay" if self.replay else None if self.drive is None else "drive"

    @property
    def application(self) -> Application | None:
        """The application that these requests are meant for, if only one kind can answer them."""
        return TOURED if self.tour else None


def _driving(command: str, repeat: int) -> Traffic:
    def send(address: Address, stop: threading.Event) -> list[str]:
        for _ in range(repeat):
            if not stop.is_set():
                drive(command, address, stop)
        return []

    return send


def early_traffic(options: TrafficOptions) -> Callable[[Address, threading.Event], object] | None:
    if not options.early:
        return None
    from tbprof.traffic import tour

    return tour.tour_while_loading


def choose_traffic(options: TrafficOptions) -> Traffic | None:
    repeat, concurrency = options.repeat or 1, options.concurrency or 1
    if options.tour and options.replay:
        raise UserError("give --tour or --replay, not both.", USAGE_ERROR)
    if options.drive is not None and (options.tour or options.replay or options.concurrency):
        raise UserError("--drive cannot be combined with --tour, --replay or --concurrency.", USAGE_ERROR)
    if options.headers and not options.replay:
        raise UserError("--header needs --replay.", USAGE_ERROR)
    # Imported late, because importing http.client would add a tenth to the cost of a small run.
    if options.tour:
        from tbprof.traffic import tour

        return lambda address, stop: tour.run_tour(address, repeat, concurrency, stop)
    if options.replay:
        from tbprof.traffic import replay

        session = replay.read_session(options.replay, options.headers)
        return lambda address, stop: replay.replay(session, address, repeat, concurrency, stop)
    if options.drive is not None:
        if not options.drive.strip():
            raise UserError("the --drive command is empty.", USAGE_ERROR)
        return _driving(options.drive, repeat)
    if options.repeat or options.concurrency:
        raise UserError("--repeat and --concurrency need --tour or --replay. --drive takes --repeat.", USAGE_ERROR)
    return None
