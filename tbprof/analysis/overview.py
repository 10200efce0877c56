"""Where the time went: by activity, by thread role and by imported package."""

from collections import Counter, defaultdict
from typing import NamedTuple

from tbprof import model
from tbprof.analysis.blame import Share
from tbprof.analysis.functions import function_costs
from tbprof.analysis.idle import idle_share
from tbprof.model import Amounts, Profile

_MOST_IMPORTS = 5
IDLE = "idle"
TITLES = {
    model.IMPORTS: "start-up: imports",
    model.INIT: "start-up: initialisation",
    model.LOADING: "loading logs",
    model.REQUESTS: "requests",
    model.MAIN: "main program",
    model.BACKGROUND: "server and other threads",
    IDLE: "waiting, idle",
}


def title(activity: str) -> str:
    return TITLES.get(activity, activity)


class Spent(NamedTuple):
    name: str
    own: Amounts


class ThreadRow(NamedTuple):
    role: str
    threads: int
    own: Amounts


def by_activity(profile: Profile) -> list[Spent]:
    """Summed over threads, so the wall times can come to more than the time that passed."""
    parts: dict[str, list[Amounts]] = defaultdict(list)
    has_wall = "wall" in profile.measures
    for label, function, cost, _ in profile.calls:
        idle = idle_share(profile, label, function) if has_wall else 0
        if idle in (0, 1):
            parts[IDLE if idle else label.activity].append(cost.own)
            continue
        idle_part = Amounts({name: round(amount * idle) for name, amount in cost.own.items()})
        parts[IDLE].append(idle_part)
        parts[label.activity].append(Amounts({name: amount - idle_part[name] for name, amount in cost.own.items()}))
    names = [*(name for name in TITLES if name != IDLE), *sorted(parts.keys() - TITLES.keys()), IDLE]
    return [Spent(name, Amounts.sum(parts[name])) for name in names if name in parts]


def by_thread_role(profile: Profile) -> list[ThreadRow]:
    started: Counter[str] = Counter()
    for process in profile.processes:
        started.update(process.threads)
    parts: dict[str, list[Amounts]] = defaultdict(list)
    for label, _, cost, _ in profile.calls:
        parts[label.thread].append(cost.own)
    roles = list(parts if profile.calls else started)
    rows = [ThreadRow(role, started[role], Amounts.sum(parts[role])) for role in roles if role]
    return sorted(rows, key=lambda row: ([-row.own[name] for name in profile.measures], row.role))


def slowest_imports(profile: Profile, measure: str) -> list[Share]:
    """The packages whose import took longest, each with the packages that it imported."""
    packages: dict[str, Share] = {}
    importing = [call for call in profile.calls if call.label.activity == model.IMPORTS]
    for function, cost in function_costs(importing).items():
        if function.name == "<module>" and not function.file.startswith(("<", "/")):
            package, share = function.file.partition("/")[0], Share(function, cost.total[measure])
            packages[package] = max(packages.get(package, share), share, key=lambda share: share.time)
    return sorted(packages.values(), key=lambda share: -share.time)[:_MOST_IMPORTS]
