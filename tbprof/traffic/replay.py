"""`--replay`: send a saved session to the launched server."""

import re
import threading
from collections import Counter

from tbprof.traffic.address import Address
from tbprof.traffic.client import NoAnswer, Response
from tbprof.traffic.progress import Progress
from tbprof.traffic.sender import Stopped, send_all
from tbprof.traffic.session import Session
from tbprof.traffic.session_file import read_session

__all__ = ["Session", "read_session", "replay"]

LOGIN_HINT = (
    "the server refused requests, or redirected them as if to log in. The export may have dropped the cookies, as "
    'Chrome does by default, or they may have expired. Pass them with --header "Cookie: NAME=VALUE"'
)

_MAX_SURPRISES_NAMED = 10
_REDIRECTS = (301, 302, 303, 307, 308)
_LOGIN_PAGE = re.compile(r"log[-_]?in|sign[-_]?in|auth(?!ors?\b)|\bsso\b", re.IGNORECASE)


def replay(session: Session, address: Address, repeat: int, concurrency: int, stop: threading.Event) -> list[str]:
    """Send the session `repeat` times and return warnings. Raises UserError if the server goes away."""
    requests = session.requests_for(address)
    repeats = (request for _ in range(repeat) for request in requests)
    warnings = list(session.warnings)
    surprises: Counter[str] = Counter()
    numbers = {(each.method, each.path): number for number, each in reversed(list(enumerate(requests, 1)))}
    with Progress("replay", "requests", len(requests) * repeat) as progress:
        try:
            for position, outcome in send_all(address, repeats, concurrency, stop):
                progress.advance()
                index = position % len(requests)
                # Name the request by its number, as warnings are recorded and a path may hold a secret.
                name = f"request {numbers[requests[index].method, requests[index].path]}"
                if isinstance(outcome, NoAnswer):
                    surprises[f"{name} got no complete answer"] += 1
                    continue
                if surprise := unexpected_status(outcome.status, session.entries[index].status):
                    surprises[f"{name} {surprise}"] += 1
                if LOGIN_HINT not in warnings and wants_login(outcome, session.entries[index].status):
                    warnings.append(LOGIN_HINT)
        except Stopped:
            warnings.append("the replay was stopped before its end")
    named = surprises.most_common(_MAX_SURPRISES_NAMED)
    warnings += [f"replay: {text} ({'once' if count == 1 else f'{count:,} times'})" for text, count in named]
    if rest := surprises.total() - sum(count for _, count in named):
        warnings.append(f"replay: {rest:,} more unexpected answers, on other paths")
    return warnings


def unexpected_status(status: int, recorded: int | None) -> str | None:
    """Describe a status that differs from the recorded one or, where none was recorded, is an error."""
    if recorded is None:
        return f"answered {status}" if status >= 400 else None
    return f"answered {status}, recorded as {recorded}" if status != recorded else None


def wants_login(response: Response, recorded: int | None) -> bool:
    """Whether the server turns a request away that it once served, or that it should serve."""
    if response.status in _REDIRECTS:
        return recorded not in _REDIRECTS and bool(recorded or _LOGIN_PAGE.search(response.location))
    return response.status in (401, 403) and response.status != recorded
