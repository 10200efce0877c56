"""`--tour`: visit each of TensorBoard's dashboards as a browser would."""

import contextlib
import threading
from collections import Counter

from tbprof.traffic.address import Address
from tbprof.traffic.client import Request, Response
from tbprof.traffic.dashboards.visit import visit_all
from tbprof.traffic.loading import wait_until_loaded
from tbprof.traffic.progress import Progress
from tbprof.traffic.sender import Stopped, answers

__all__ = ["run_tour", "tour_while_loading", "wait_until_loaded"]


def tour_while_loading(address: Address, stop: threading.Event) -> list[str]:
    """Tour while the logs are loading, like someone who opens the link at once. Missing data gives no warning."""
    run_tour(address, 1, 1, stop, title="tour while the logs load")
    return []


def run_tour(address: Address, repeat: int, concurrency: int, stop: threading.Event, title: str = "tour") -> list[str]:
    """Tour `repeat` times and return warnings. The first tour finds the requests, and the others send them again."""
    failures: Counter[tuple[str, str, int]] = Counter()
    itinerary: list[Request] = []
    warnings: list[str] = []

    def note(request: Request, response: Response) -> None:
        progress.advance()
        if response.status >= 300:
            failures[request.method, request.path, response.status] += 1

    with Progress(title, "requests") as progress:
        try:
            visit = visit_all(address, warnings)
            batch = next(visit)
            with contextlib.suppress(StopIteration):
                while True:
                    responses = {}
                    for position, response in answers(address, batch, concurrency, stop):
                        responses[position] = response
                        note(batch[position], response)
                    itinerary += batch
                    batch = visit.send([responses[position] for position in range(len(batch))])
            progress.total = len(itinerary) * repeat
            repeats = (request for _ in range(repeat - 1) for request in itinerary)
            for position, response in answers(address, repeats, concurrency, stop):
                note(itinerary[position % len(itinerary)], response)
        except Stopped:
            warnings.append("the tour was stopped before its end")
    return warnings + [
        f"the tour got status {status} from {method} {path} ({count:,} of its requests)"
        for (method, path, status), count in failures.items()
    ]
