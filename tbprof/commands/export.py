"""From a recording to a file that another viewer opens."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from tbprof.analysis.profile_analysis import Analysis
from tbprof.analysis.stacks import ESTIMATE, Stacks, stacks_of
from tbprof.errors import UserError
from tbprof.model import NOTHING, Amounts
from tbprof.render.callgrind import to_callgrind
from tbprof.render.chrome_trace import how_it_is_thinned, to_chrome_trace
from tbprof.render.folded import to_folded
from tbprof.render.pprof import Budget, to_pprof
from tbprof.render.pstats_export import to_pstats
from tbprof.render.speedscope import to_speedscope

_COUNTING = "`tbprof wall`, `tbprof cpu` and `tbprof both`"


class Export(NamedTuple):
    content: str | bytes
    remarks: tuple[str, ...] = ()  # for whoever asked for it


def _lack(analysis: Analysis, what: str, remedy: str) -> UserError:
    profile = analysis.profile
    if str(analysis.selection):
        return UserError(f"no {what} to export under this filter ({analysis.selection}). {remedy}")
    if profile.live:
        return UserError(f"no {what} to export yet: the run is still going. `tbprof both` saves as it goes.")
    kind = f"`{profile.mode}` recording" if profile.labelled else "pstats file"
    return UserError(f"this {kind} has no {what}, which that format needs. {remedy}")


def _require_counts(analysis: Analysis) -> None:
    if not (analysis.profile.counts_calls and analysis.profile.calls):
        raise _lack(analysis, "call counts", f"{_COUNTING} record them.")


def _stacks(analysis: Analysis) -> tuple[Stacks, tuple[str, ...]]:
    stacks = stacks_of(analysis.profile, analysis.measure)
    if not any(node.own[analysis.measure] for node in stacks.nodes):
        raise _lack(analysis, "stacks", "`tbprof both` and `tbprof sample` record them.")
    if not (stacks.estimated or analysis.profile.stacks):
        # Beside yappi's rows they are a sample, whose counts mean nothing and whose other clock was not asked for.
        clock = analysis.measure
        nodes = [
            node._replace(calls=0, own=Amounts({clock: node.own[clock]}) if node.own[clock] else NOTHING)
            for node in stacks.nodes
        ]
        stacks = stacks._replace(nodes=nodes)
    return stacks, (ESTIMATE,) * stacks.estimated


def _pstats(analysis: Analysis) -> Export:
    _require_counts(analysis)
    return Export(to_pstats(analysis.profile, analysis.measure))


def _callgrind(analysis: Analysis) -> Export:
    _require_counts(analysis)
    return Export(to_callgrind(analysis.profile, analysis.measure))


def _speedscope(analysis: Analysis) -> Export:
    stacks, remarks = _stacks(analysis)
    return Export(to_speedscope(analysis.profile, analysis.measure, stacks), remarks)


def pprof(analysis: Analysis, budget: Budget | None = None) -> Export:
    stacks, remarks = _stacks(analysis)
    profile = analysis.profile if analysis.profile.stacks else replace(analysis.profile, counted=False)
    content, folding = to_pprof(profile, analysis.measure, stacks, budget or Budget())
    return Export(content, (*remarks, *folding))


def _folded(analysis: Analysis) -> Export:
    stacks, remarks = _stacks(analysis)
    text, pruned = to_folded(analysis.profile, analysis.measure, stacks)
    if pruned:
        remarks += (f"To limit the size, the {pruned:,} smallest stacks became (smaller calls).",)
    return Export(text, remarks)


def _chrome(analysis: Analysis) -> Export:
    if not (analysis.profile.units or analysis.profile.events or analysis.profile.resident):
        raise _lack(analysis, "requests or events", f"{_COUNTING} record a server's.")
    return Export(to_chrome_trace(analysis.profile), how_it_is_thinned(analysis.profile))


FORMATS: dict[str, Callable[[Analysis], Export]] = {
    "pstats": _pstats,
    "speedscope": _speedscope,
    "pprof": pprof,
    "chrome": _chrome,
    "folded": _folded,
    "callgrind": _callgrind,
}
