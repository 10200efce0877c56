"""The format of callgrind_annotate, KCachegrind and QCachegrind."""

import re
from collections import Counter, defaultdict

from tbprof.analysis.functions import edge_costs, function_costs
from tbprof.model import TIME, Cost, Function, Measure, Profile
from tbprof.terminal import printable

_NO_FILE = "???"


class _Names(dict[str, int]):
    """Each name is written once with a number, which also keeps a name such as "(1)" from passing for a number."""

    def refer(self, name: str) -> str:
        if name in self:
            return f"({self[name]})"
        self[name] = len(self) + 1
        return f"({self[name]}) {printable(name)}"


def _event(measure: str) -> str:
    return re.sub(r"\W", "_", measure) + "_ns" * (Measure.named(measure).unit == TIME)


def to_callgrind(profile: Profile, measure: str) -> str:
    """The profile must count calls: readers take an edge without any for the caller's own time."""
    # Readers add up own costs along the edges, and a loop's total leaves out what its coroutines awaited.
    measures = sorted((name for name in profile.measures if name != "awaiting"), key=lambda other: other != measure)
    costs = function_costs(profile.calls)
    callees: dict[Function, list[tuple[Function, Cost]]] = defaultdict(list)
    for (caller, callee), cost in edge_costs(profile.edges).items():
        if cost.calls and callee in costs:
            callees[caller].append((callee, cost))
    namesakes = Counter(function.name for function in costs)
    files, names = _Names(), _Names()

    def place(function: Function, file_key: str, name_key: str) -> list[str]:
        # Some readers tell functions apart by name alone.
        name = function.name if namesakes[function.name] == 1 else f"{function.name} ({function.file}:{function.line})"
        file = _NO_FILE if function.is_builtin else function.path
        return [f"{file_key}={files.refer(file)}", f"{name_key}={names.refer(name)}"]

    events = list(map(_event, measures)) if profile.states_clock else ["time_ns"]
    totals = " ".join(str(sum(cost.own[name] for cost in costs.values())) for name in measures)
    lines = ["# callgrind format", "version: 1", "creator: tbprof", f"cmd: {printable(profile.target)}"]
    lines += ["positions: line", f"events: {' '.join(events)}", f"summary: {totals}"]
    for function in sorted(costs):
        line = max(function.line, 0)
        lines += ["", *place(function, "fl", "fn")]
        lines.append(" ".join(map(str, [line, *(costs[function].own[name] for name in measures)])))
        for callee, cost in callees[function]:
            lines += [*place(callee, "cfl", "cfn"), f"calls={cost.calls} {max(callee.line, 0)}"]
            lines.append(" ".join(map(str, [line, *(cost.total[name] for name in measures)])))
    return "\n".join(lines) + "\n"
