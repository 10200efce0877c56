"""From the rounds' answers to a verdict on each route and on start-up."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from tbprof.compare.answers import Answers, Round, Route, select
from tbprof.compare.estimate import CONFIDENCE, Estimate, Pair, estimate, typical_pair
from tbprof.traffic.replay import unexpected_status

EXIT_REGRESSION = 1
EXIT_NOT_MEASURED = 2
# Without --fail-above, the least change that an interval must rule out for "no clear change" to be an answer.
_TOLERANCE = 0.1

Bodies = Literal["same", "differ", "vary", "unseen"]
_WORST_BODIES_FIRST: tuple[Bodies, ...] = ("differ", "vary", "same", "unseen")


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
    judges_startup: bool
    routes: list[RouteResult]
    not_measured: dict[Route, str]  # with the reason
    warnings: list[str]
    fail_above: float | None  # 0.1 for 10%

    @property
    def estimates(self) -> dict[str, Estimate]:
        return {
            **{str(result.route): result.warm for result in self.routes},
            **{f"first {result.route}": result.first for result in self.routes},
            **({"start-up": self.startup} if self.judges_startup else {}),
        }

    @property
    def tolerance(self) -> float:
        return self.fail_above or _TOLERANCE

    @property
    def undecided(self) -> dict[str, int]:
        """The rounds that each noisy row would need. First requests are left out, as they are always noisy."""
        rows = {str(result.route): result.warm for result in self.routes}
        rows |= {"start-up": self.startup} if self.judges_startup else {}
        return {
            name: found.rounds_until(self._is_decided) for name, found in rows.items() if not self._is_decided(found)
        }

    def _is_decided(self, found: Estimate) -> bool:
        if self.fail_above is not None and found.ratio > 1 + self.fail_above:
            return found.is_clearly_above(1 + self.fail_above)
        limit = 1 + self.tolerance
        return found.low > 1 or found.high < 1 or (1 / limit < found.low and found.high < limit)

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
    base: str,
    head: str,
    rounds: Sequence[Round],
    repeat: int,
    warnings: Sequence[str],
    wanted: Sequence[str],
    fail_above: float | None,
) -> Comparison:
    """With any `wanted`, only the routes that have one of those texts in them."""
    seen = dict.fromkeys(route for each in rounds for client in each for route in client.routes)
    every_route = select(seen, wanted)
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
    notes += [warning for client in rounds[0] for warning in client.warnings]

    measured = [route for route in every_route if route not in not_measured]
    # Bonferroni: the risk is shared out among the intervals, so that all of them hold together.
    risk = (1 - CONFIDENCE) / max(2 * len(measured) + (not wanted), 1)
    results = [_route_result(route, rounds, risk) for route in measured]
    startup = estimate([Pair(each.base.startup, each.head.startup) for each in rounds], risk)
    # Warn of rows that are past the limit but not clearly, so that exit status 0 is not taken for proof. First requests
    # are left out, as single timings are often that far off.
    steady = [*([] if wanted else [("start-up", startup)]), *((str(result.route), result.warm) for result in results)]
    for name, found in steady:
        if fail_above is not None and found.ratio > 1 + fail_above and not found.is_clearly_above(1 + fail_above):
            notes.append(f"{name} looks past the limit ({found.ratio:.2f}x), but not clearly; try more --rounds")
    return Comparison(
        base,
        head,
        len(rounds),
        repeat,
        startup,
        not wanted,
        sorted(results, key=lambda result: -result.warm.base * result.requests),
        not_measured,
        list(dict.fromkeys([*warnings, *notes])),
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
    asked = rounds[0].base.routes[route]
    found = {_bodies(route, position, rounds) for position in range(len(asked))}
    bodies = next(kind for kind in _WORST_BODIES_FIRST if kind in found)
    requests = sum(answers.requests for answers in asked)
    return RouteResult(route, requests, estimate(warm, risk), estimate(first, risk), bodies)


def _bodies(route: Route, position: int, rounds: Sequence[Round]) -> Bodies:
    """A body with a timestamp or a port in it never matches, even on one server, and that is no sign of a change."""
    base = {body for each in rounds for body in each.base.routes[route][position].bodies}
    head = {body for each in rounds for body in each.head.routes[route][position].bodies}
    if base == head:
        return "same" if base else "unseen"
    return "vary" if len(base) > 1 and len(head) > 1 else "differ"


def _statuses(requests: Sequence[Answers]) -> set[int]:
    return {status for answers in requests for status in answers.statuses}


def _listed(statuses: set[int]) -> str:
    return "/".join(map(str, sorted(statuses)))
