"""Where the time went: by activity, and by thread role."""

from collections import Counter, defaultdict
from typing import NamedTuple

from tbprof import model
from tbprof.analysis.idle import is_idle
from tbprof.model import Profile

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


class Spent(NamedTuple):
    name: str
    wall: int
    cpu: int


class ThreadRow(NamedTuple):
    role: str
    threads: int
    wall: int
    cpu: int


def by_activity(profile: Profile) -> list[Spent]:
    """Summed over threads, so the wall times can come to more than the time that passed."""
    sums: dict[str, list[int]] = defaultdict(lambda: [0, 0])
    for label, function, cost, _ in profile.calls:
        idle = "wall" in profile.clocks and is_idle(profile, label, function)
        spent = sums[IDLE if idle else label.activity]
        spent[0] += cost.self_wall
        spent[1] += cost.self_cpu
    return [Spent(name, *sums[name]) for name in TITLES if name in sums]


def by_thread_role(profile: Profile) -> list[ThreadRow]:
    started: Counter[str] = Counter()
    for process in profile.processes:
        started.update(process.threads)
    sums: dict[str, list[int]] = defaultdict(lambda: [0, 0])
    for label, _, cost, _ in profile.calls:
        sums[label.thread][0] += cost.self_wall
        sums[label.thread][1] += cost.self_cpu
    roles = sums.keys() if profile.calls else started.keys()
    rows = [ThreadRow(role, started[role], *sums[role]) for role in list(roles) if role]
    return sorted(rows, key=lambda row: (-row.wall, -row.cpu, row.role))
