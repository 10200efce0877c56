"""What each route's slowest requests asked for, in a recording made with --keep-urls."""

from collections import defaultdict
from typing import NamedTuple

from tbprof.model import Profile

_FOR_A_ROUTE = 3


class SlowUrl(NamedTuple):
    route: str
    start: int
    duration: int  # so far, if it has not ended
    target: str


def slow_urls(profile: Profile) -> dict[str, list[SlowUrl]]:
    """By route, the slowest first."""
    targets = {(url.label.process, url.start): url.target for url in profile.urls}
    times = {(hang.label.process, hang.start): (hang.label.route, hang.seen - hang.start) for hang in profile.hangs}
    for unit in profile.units if targets else ():
        if (unit.process, unit.start) in targets:
            times[unit.process, unit.start] = unit.route, unit.duration
    found = [SlowUrl(route, key[1], time, targets[key]) for key, (route, time) in times.items() if key in targets]
    by_route = defaultdict(list)
    for url in sorted(found, key=lambda url: -url.duration):
        by_route[url.route].append(url)
    return {route: urls[:_FOR_A_ROUTE] for route, urls in by_route.items()}
