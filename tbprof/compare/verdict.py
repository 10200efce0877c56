"""From the rounds' answers to a verdict on each route and on start-up."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from tbprof.compare.estimate import CONFIDENCE, Estimate, Pair, estimate, typical_pair
from tbprof.compare.visitor import Answers, Route, Visitor
from tbprof.traffic.replay import unexpected_status

EXIT_REGRESSION = 1
EXIT_NOT_MEASURED = 2

Bodies = Literal["same", "differ", "vary"]


class Round(NamedTuple):
    base: Visitor
    head: Visitor


class RouteResult(NamedTuple):
    route: Route
    requests: int  # in one pass
    warm: Estimate
    first: Estimate
    bodies: Bodies


@dataclass(frozen=True)
class Comparison:
    base: str
    head: str
    rounds: int
    repeat: int
    startup: Estimate
    routes: list[RouteResult]
    not_measured: dict[Route, str]  # with the reason
    warnings: list[str]
    fail_above: float | None  # 0.1 for 10%

    @property
    def estimates(self) -> dict[str, Estimate]:
        return {
            **{str(result.route): result.warm for result in self.routes},
            **{f"first {result.route}": result.first for result in self.routes},
            "start-up": self.startup,
        }

    @property
    def regressions(self) -> dict[str, Estimate]:
        if self.fail_above is None:
            return {}
        return {name: found for name, found in self.estimates.items() if found.is_clearly_above(1 + self.fail_above)}

    @property
    def exit_code(self) -> int:
        if self.regressions:
            return EXIT_REGRESSION
        return EXIT_NOT_MEASURED if self.not_measured else 0


def verdict(found: Estimate) -> str:
    if found.low > 1:
        return "slower"
    return "faster" if found.high < 1 else "no clear change"


def judge(
    base: str, head: str, rounds: Sequence[Round], warnings: Sequence[str], fail_above: float | None
) -> Comparison:
    every_route = dict.fromkeys(route for each in rounds for visitor in each for route in visitor.routes)
    not_measured = {route: reason for route in every_route if (reason := _obstacle(route, rounds))}
    surprises = {
        route: text for route in every_route if route not in not_measured if (text := _surprise(route, rounds))
    }
    # The time of an error page says nothing about a route. A stray 404, such as a favicon's, is only warned of.
    for route, text in surprises.items():
        statuses = _statuses(rounds[0].base.routes[route])
        if max(statuses) >= 500 or (min(statuses) >= 400 and len(surprises) == len(every_route)):
            not_measured[route] = f"both servers {text}"
    notes = [f"{route}: both servers {text}" for route, text in surprises.items() if route not in not_measured]
    notes += dict.fromkeys(warning for visitor in rounds[0] for warning in visitor.warnings)

    measured = [route for route in every_route if route not in not_measured]
    # Bonferroni: the risk is shared out among the intervals, so that all of them hold together.
    risk = (1 - CONFIDENCE) / (2 * len(measured) + 1)
    results = [_route_result(route, rounds, risk) for route in measured]
    startup = estimate([Pair(each.base.startup, each.head.startup) for each in rounds], risk)
    # A pass must not be mistaken for proof. First requests are left out, as single timings often stray this far.
    for name, found in [("start-up", startup), *((str(result.route), result.warm) for result in results)]:
        if fail_above is not None and found.ratio > 1 + fail_above and not found.is_clearly_above(1 + fail_above):
            notes.append(f"{name} looks past the limit ({found.ratio:.2f}x), but not clearly; try more --rounds")
    return Comparison(
        base,
        head,
        len(rounds),
        len(rounds[0].base.itinerary[0].times) - 1,
        startup,
        sorted(results, key=lambda result: -result.warm.base * result.requests),
        not_measured,
        [*warnings, *notes],
        fail_above,
    )


def _obstacle(route: Route, rounds: Sequence[Round]) -> str | None:
    """Why the two servers did not do the same work on a route, if so."""
    for each in rounds:
        base, head = each.base.routes.get(route, []), each.head.routes.get(route, [])
        if len(base) != len(head):
            return f"the tour asked base {len(base):,} times and head {len(head):,} times; give both the same logs"
        if len(base) != len(rounds[0].base.routes.get(route, [])):
            return "its requests changed between rounds; use logs that are no longer being written"
        for one, other in zip(base, head, strict=True):
            if one.statuses != other.statuses:
                return f"base answered {_listed(one.statuses)} and head {_listed(other.statuses)}"
    return None


def _surprise(route: Route, rounds: Sequence[Round]) -> str | None:
    for answers in rounds[0].base.routes[route]:
        if text := unexpected_status(max(answers.statuses), answers.recorded_status):
            return text
    return None


def _route_result(route: Route, rounds: Sequence[Round], risk: float) -> RouteResult:
    warm, first = [], []
    for each in rounds:
        base, head = each.base.routes[route], each.head.routes[route]
        first.append(Pair(base[0].times[0], head[0].times[0]))
        # A route's requests may differ greatly in size, so each is reduced on its own before they are averaged.
        pairs = [typical_pair(one.times[1:], other.times[1:]) for one, other in zip(base, head, strict=True)]
        warm.append(Pair(*(sum(side) / len(pairs) for side in zip(*pairs, strict=True))))
    requests = len(rounds[0].base.routes[route])
    found = {_bodies(route, position, rounds) for position in range(requests)}
    bodies: Bodies = "differ" if "differ" in found else "vary" if "vary" in found else "same"
    return RouteResult(route, requests, estimate(warm, risk), estimate(first, risk), bodies)


def _bodies(route: Route, position: int, rounds: Sequence[Round]) -> Bodies:
    """A body with a timestamp or a port in it never matches, even on one server, and that is no sign of a change."""
    base = {body for each in rounds for body in each.base.routes[route][position].bodies}
    head = {body for each in rounds for body in each.head.routes[route][position].bodies}
    if base == head:
        return "same"
    return "vary" if len(base) > 1 and len(head) > 1 else "differ"


def _statuses(requests: Sequence[Answers]) -> set[int]:
    return {status for answers in requests for status in answers.statuses}


def _listed(statuses: set[int]) -> str:
    return "/".join(map(str, sorted(statuses)))
