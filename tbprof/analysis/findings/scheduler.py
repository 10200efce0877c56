"""How much of one unit's time off the cpu the machine's other load may account for.

A total can be judged by the usual slowdown. A single unit cannot, as the scheduler's delays come in lumps.
"""

from collections import Counter
from typing import NamedTuple
from weakref import WeakKeyDictionary

from tbprof import model
from tbprof.analysis.findings.evidence import MILLISECONDS, NOTICEABLE, Evidence
from tbprof.analysis.machine_load import is_aftermath
from tbprof.analysis.paths import Paths, off_cpu
from tbprof.model import Amounts, Function

# Work that takes this many times longer than the load explains is waiting for something.
_STRETCH = 5
# What a thread may wait for its turn, for each rival that it shares a core with.
_TURNS = 30 * MILLISECONDS
# The scheduler's delays strike anywhere, so they show in several functions. A fault keeps to one or two.
_WITNESSES = 3
_MARGIN = 4
_LONGEST_DELAY = 500 * MILLISECONDS
_TELLING_WORK = 20 * MILLISECONDS


def evened_out(paths: Paths, breakdown: dict[int, Amounts]) -> dict[int, Amounts]:
    """One unit's waits for a core, shared among its stacks by their work. Where a turn ended is chance."""
    lost = {path: own["core"] for path, own in breakdown.items()}
    if not (core := sum(lost.values())):
        return breakdown
    for path, own in breakdown.items():
        if is_aftermath(off_cpu(own) - own["core"], core) and not paths.waits_on(path):
            lost[path] = off_cpu(own)
    share = sum(lost.values()) / (sum(own["cpu"] for own in breakdown.values()) or 1)
    owed = {path: round(share * own["cpu"]) for path, own in breakdown.items()}
    return {
        path: Amounts(own, wall=own["wall"] - lost[path] + owed[path], core=owed[path])
        for path, own in breakdown.items()
    }


class Scheduler(NamedTuple):
    slowdown: float
    sure_wait: int  # the shortest single wait that it cannot account for

    def stood_still(self, own: Amounts) -> bool:
        return off_cpu(own) - own["core"] > _STRETCH * self.slowdown * own["cpu"]

    def surely_waited(self, own: Amounts) -> bool:
        """`with lock:` and some compiled code wait with no call to show for it, as a thread without a core does."""
        return self.stood_still(own) and off_cpu(own) >= self.sure_wait

    def delay_of(self, cpu: float) -> float:
        """The most that it is likely to have added to this much work."""
        return _MARGIN * (self.slowdown - 1) * cpu


def _slowdown(paths: Paths) -> float:
    """Of the units' work in all. Most small functions never lose the core, so a median would miss a busy machine."""
    lost, cpu = Counter[Function](), 0
    for piece in paths.pieces_of(paths.under(lambda label: label.activity == model.REQUESTS)):
        if piece.waits_on is None:
            lost[paths.nodes[piece.path].function] += piece.unexplained
            cpu += piece.time - piece.unexplained
    # One function may both work and wait, on a lock taken by `with`.
    spread = lost.total() - max(lost.values(), default=0)
    return max(paths.slowdown, 1 + spread / max(cpu, _TELLING_WORK))


def _judge(evidence: Evidence) -> Scheduler:
    paths = evidence.paths
    scheduler, delays = Scheduler(_slowdown(paths), 0), Counter[Function]()
    for unit in evidence.profile.kept_units:
        for path, own in unit.own.items():
            node, delay = paths.nodes[path], off_cpu(own)
            if delay * _MARGIN <= NOTICEABLE or own["awaiting"] or not scheduler.stood_still(own):
                continue
            # A stack that is off the cpu in many units is waiting for something.
            if 3 * delay > off_cpu(node.own) and not paths.waits_on(path):
                delays[node.function] = max(delays[node.function], delay)
    longest = [delay for _, delay in delays.most_common(_WITNESSES)]
    seen = _MARGIN * longest[-1] if len(longest) == _WITNESSES else 0
    sure = max(seen, round(_TURNS * scheduler.slowdown), NOTICEABLE)
    return scheduler._replace(sure_wait=min(sure, _LONGEST_DELAY))


_judged: WeakKeyDictionary[Evidence, Scheduler] = WeakKeyDictionary()


def scheduler_of(evidence: Evidence) -> Scheduler:
    return _judged.get(evidence) or _judged.setdefault(evidence, _judge(evidence))
