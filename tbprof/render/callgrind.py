"""The format of callgrind_annotate, KCachegrind and QCachegrind."""

from collections import Counter, defaultdict

from tbprof.analysis.functions import edge_costs, function_costs
from tbprof.model import Clock, Cost, Function, Profile
from tbprof.terminal import printable

_NO_FILE = "???"


class _Names(dict[str, int]):
    """Each name is written once with a number, which also keeps a name such as "(1)" from passing for a number."""

    def refer(self, name: str) -> str:
        if name in self:
            return f"({self[name]})"
        self[name] = len(self) + 1
        return f"({self[name]}) {printable(name)}"


def to_callgrind(profile: Profile, clock: Clock) -> str:
    """The profile must count calls: readers take an edge without any for the caller's own time."""
    clocks = sorted(profile.clocks, key=lambda other: other != clock)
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

    events = ["time_ns"] if profile.mode == "pstats" else [f"{name}_ns" for name in clocks]
    totals = " ".join(str(sum(cost.self_time(name) for cost in costs.values())) for name in clocks)
    lines = ["# callgrind format", "version: 1", "creator: tbprof", f"cmd: {printable(profile.target)}"]
    lines += ["positions: line", f"events: {' '.join(events)}", f"summary: {totals}"]
    for function in sorted(costs):
        line = max(function.line, 0)
        lines += ["", *place(function, "fl", "fn")]
        lines.append(" ".join(map(str, [line, *map(costs[function].self_time, clocks)])))
        for callee, cost in callees[function]:
            lines += [*place(callee, "cfl", "cfn"), f"calls={cost.calls} {max(callee.line, 0)}"]
            lines.append(" ".join(map(str, [line, *map(cost.total_time, clocks)])))
    return "\n".join(lines) + "\n"
