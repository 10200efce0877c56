"""The function tables for each thing that the page can filter by: everything, an activity or a route."""

from collections import defaultdict
from collections.abc import Container, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from tbprof import model
from tbprof.analysis import idle
from tbprof.analysis.blame import Chains, chains
from tbprof.analysis.functions import edge_costs, function_costs
from tbprof.analysis.overview import TITLES, slowest_imports, title
from tbprof.analysis.paths import Paths
from tbprof.analysis.profile_analysis import Analysis
from tbprof.analysis.thinning import fair_shares
from tbprof.model import Call, Cost, Edge, Function, Profile
from tbprof.render.html.frames import FunctionTable, shown_measures, text

Key = TypeVar("Key")

# Rows for the whole run, and rows shared among all the filters.
MOST_FUNCTIONS = (6_000, 11_000)
MOST_EDGES = (11_000, 16_000)
_MOST_EXPLAINED = 30
_UNFINISHED, _RESUMPTIONS, _ROUGH = 1, 2, 4  # as in functions.js


@dataclass
class _Scope:
    kind: str
    name: str
    title: str
    calls: list[Call] = field(default_factory=list)
    edges: list[Edge] = field(default_factory=list)


def _scopes(profile: Profile, routes: Sequence[str]) -> list[_Scope]:
    names = dict.fromkeys([*TITLES, *(call.label.activity for call in profile.calls)])
    activities = {name: _Scope("activity", name, text(title(name))) for name in names}
    by_route = {name: _Scope("route", name, text(name)) for name in routes}
    calls: dict[model.Label, list[Call]] = defaultdict(list)
    edges: dict[model.Label, list[Edge]] = defaultdict(list)
    for call in profile.calls:
        calls[call.label].append(call)
    for edge in profile.edges:
        edges[edge.label].append(edge)
    for label in calls:
        for scope in filter(None, (activities[label.activity], by_route.get(label.route))):
            scope.calls += calls[label]
            scope.edges += edges[label]
    present = [scope for scope in activities.values() if scope.calls] if profile.processes else []
    return [_Scope("all", "all", "everything", profile.calls, profile.edges), *present, *by_route.values()]


def _weightiest(costs: dict[Key, Cost], count: int, measures: Sequence[str]) -> dict[Key, Cost]:
    """Those that would come near the top in some order of the table."""
    if len(costs) <= count:
        return costs
    calls = sum(cost.calls for cost in costs.values()) or 1
    weights = [cost.calls / calls for cost in costs.values()]
    for name in measures:
        whole = sum(cost.own[name] for cost in costs.values()) or 1
        weights = list(map(max, weights, [cost.total[name] / whole for cost in costs.values()]))
    items = list(costs.items())
    return dict(items[index] for index in sorted(range(len(items)), key=weights.__getitem__, reverse=True)[:count])


def _allowances(tables: Sequence[dict[Key, Cost]], limits: tuple[int, int]) -> list[int]:
    return [limits[0], *fair_shares([len(table) for table in tables[1:]], limits[1])]


class _Rows:
    """Each row ends in the own and the total amount of each measure that the page shows."""

    def __init__(self, profile: Profile, table: FunctionTable) -> None:
        self._profile, self._table = profile, table
        self._measures = shown_measures(profile)

    def _amounts(self, cost: Cost) -> tuple[int, ...]:
        return tuple(amounts[name] for name in self._measures for amounts in (cost.own, cost.total))

    def functions(self, costs: dict[Function, Cost]) -> list[tuple[int, ...]]:
        rows = []
        for function, cost in costs.items():
            marks = _UNFINISHED * bool(cost.unfinished) | _RESUMPTIONS * (function in self._profile.resumable)
            marks |= _ROUGH * any(map(cost.is_rough, self._measures))
            rows.append((self._table[function], marks, cost.calls, cost.primitive, *self._amounts(cost)))
        return rows

    def edges(self, costs: dict[tuple[Function, Function], Cost]) -> list[tuple[int, ...]]:
        table = self._table
        return [
            (table[a], table[b], cost.calls, cost.primitive, *self._amounts(cost)) for (a, b), cost in costs.items()
        ]


def _edges_of(
    scope: _Scope, calls: set[tuple[model.Label, Function]], end: str, kept: Container[tuple[Function, Function]]
) -> dict[tuple[Function, Function], Cost]:
    """The edges that have one of these calls at that end."""
    edges = (edge for edge in scope.edges if (edge.label, getattr(edge, end)) in calls) if calls else ()
    return {pair: cost for pair, cost in edge_costs(edges).items() if pair in kept}


def _causes(paths: Paths, scope: _Scope, measure: str, table: FunctionTable) -> dict[str, Any]:
    part = replace(paths.profile, calls=scope.calls, edges=scope.edges)
    if (scope.kind, scope.name) == ("activity", model.IMPORTS):
        whole = sum(call.cost.own[measure] for call in scope.calls)
        found, chained = Chains(whole, slowest_imports(part, measure), [], []), False
    else:
        wanted = {call.label for call in scope.calls}.__contains__
        # An estimate of the stacks has one measure only.
        is_known = measure == paths.measure or not paths.estimated
        found, chained = chains(paths if is_known else Paths(part, measure), wanted, measure), True

    def shares(items: Sequence[tuple[Function, int]]) -> list[tuple[int, str, float]]:
        return [
            (table[f], text(f.short_name), round(min(time / found.whole, 1), 4)) for f, time in items if found.whole
        ]

    return {"whole": found.whole, "chained": chained, "chain": shares(found.chain), "own": shares(found.costliest)}


def scope_data(analysis: Analysis, routes: Sequence[str], table: FunctionTable) -> list[dict[str, Any]]:
    profile = analysis.profile
    scopes = _scopes(profile, routes)
    measures = shown_measures(profile)
    rows = _Rows(profile, table)
    costs = [{row.function: row.cost for row in analysis.functions}, *(function_costs(s.calls) for s in scopes[1:])]
    edges = [edge_costs(scope.edges) for scope in scopes]
    set_aside = analysis.idle if analysis.measure == "wall" else idle.set_aside(profile, profile.measures[0])
    waiting = set(map(id, profile.calls)).difference(map(id, set_aside.busy.calls))

    entries: list[dict[str, Any]] = []
    limits = zip(_allowances(costs, MOST_FUNCTIONS), _allowances(edges, MOST_EDGES), strict=True)
    for scope, all_costs, all_edges, (most_functions, most_edges) in zip(scopes, costs, edges, limits, strict=True):
        kept = _weightiest(all_costs, most_functions, measures)
        links = all_edges
        if dropped := all_costs.keys() - kept.keys():
            links = {pair: cost for pair, cost in all_edges.items() if dropped.isdisjoint(pair)}
        links = _weightiest(links, most_edges, measures)
        # With idle waits hidden, these functions have the rows of their busy calls, or none.
        idlers = {call.function for call in scope.calls if id(call) in waiting} & kept.keys()
        busy = [call for call in scope.calls if call.function in idlers and id(call) not in waiting] if idlers else []
        working = {(call.label, call.function) for call in busy}
        explained = 0 < len(entries) <= _MOST_EXPLAINED and scope.name not in (model.REQUESTS, model.BACKGROUND)
        entries.append(
            {
                "kind": scope.kind,
                "name": text(scope.name),
                "title": scope.title,
                "functions": rows.functions(kept),
                "idlers": sorted(table[function] for function in idlers),
                "busy": rows.functions(function_costs(busy)),
                "edges": rows.edges(links),
                "busyCallers": rows.edges(_edges_of(scope, working, "callee", links)),
                "busyCallees": rows.edges(_edges_of(scope, working, "caller", links)),
                "functionsLeftOut": len(all_costs) - len(kept),
                "edgesLeftOut": len(all_edges) - len(links),
                "causes": {
                    measure: _causes(analysis.paths, scope, measure, table) for measure in measures if explained
                },
            }
        )
    return entries
