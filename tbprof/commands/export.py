"""From a recording to a file that another viewer opens."""

from collections.abc import Callable
from typing import NamedTuple

from tbprof.analysis.profile_analysis import Findings
from tbprof.analysis.stacks import ESTIMATE, Stacks, stacks_of
from tbprof.errors import UserError
from tbprof.render.callgrind import to_callgrind
from tbprof.render.chrome_trace import to_chrome_trace
from tbprof.render.folded import to_folded
from tbprof.render.pprof import to_pprof
from tbprof.render.pstats_export import to_pstats
from tbprof.render.speedscope import to_speedscope

_COUNTING = "`tbprof wall`, `tbprof cpu` and `tbprof both`"


class Export(NamedTuple):
    content: str | bytes
    remarks: tuple[str, ...] = ()  # for whoever asked for it


def _lack(findings: Findings, what: str, remedy: str) -> UserError:
    profile = findings.profile
    if str(findings.selection):
        return UserError(f"no {what} to export under this filter ({findings.selection}). {remedy}")
    if profile.live:
        return UserError(f"no {what} to export yet: the run is still going. `tbprof both` saves as it goes.")
    kind = "pstats file" if profile.mode == "pstats" else f"`{profile.mode}` recording"
    return UserError(f"this {kind} has no {what}, which that format needs. {remedy}")


def _require_counts(findings: Findings) -> None:
    if not (findings.profile.counts_calls and findings.profile.calls):
        raise _lack(findings, "call counts", f"{_COUNTING} record them.")


def _stacks(findings: Findings) -> tuple[Stacks, tuple[str, ...]]:
    stacks = stacks_of(findings.profile, findings.clock)
    if not any(node.wall if findings.clock == "wall" else node.cpu for node in stacks.nodes):
        raise _lack(findings, "stacks", "`tbprof both` and `tbprof sample` record them.")
    return stacks, (ESTIMATE,) * stacks.estimated


def _pstats(findings: Findings) -> Export:
    _require_counts(findings)
    return Export(to_pstats(findings.profile, findings.clock))


def _callgrind(findings: Findings) -> Export:
    _require_counts(findings)
    return Export(to_callgrind(findings.profile, findings.clock))


def _speedscope(findings: Findings) -> Export:
    stacks, remarks = _stacks(findings)
    return Export(to_speedscope(findings.profile, findings.clock, stacks), remarks)


def _pprof(findings: Findings) -> Export:
    stacks, remarks = _stacks(findings)
    return Export(to_pprof(findings.profile, findings.clock, stacks), remarks)


def _folded(findings: Findings) -> Export:
    stacks, remarks = _stacks(findings)
    text, pruned = to_folded(findings.profile, findings.clock, stacks)
    if pruned:
        remarks += (f"To limit the size, the {pruned:,} smallest stacks became (smaller calls). pprof keeps them all.",)
    return Export(text, remarks)


def _chrome(findings: Findings) -> Export:
    if not (findings.profile.requests or findings.profile.events):
        raise _lack(findings, "requests or events", f"{_COUNTING} record a server's.")
    return Export(to_chrome_trace(findings.profile))


FORMATS: dict[str, Callable[[Findings], Export]] = {
    "pstats": _pstats,
    "speedscope": _speedscope,
    "pprof": _pprof,
    "chrome": _chrome,
    "folded": _folded,
    "callgrind": _callgrind,
}
