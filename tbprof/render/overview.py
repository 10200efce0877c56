"""The top of the summary: what ran, what to beware of, where the time went, and the slow routes with their causes."""

import os
import textwrap
from collections.abc import Callable, Sequence

from tbprof import model
from tbprof.analysis import overview
from tbprof.analysis.hotspots import Causes, Share, causes, slowest_imports
from tbprof.analysis.profile_analysis import Analysis
from tbprof.model import Label
from tbprof.render.routes import CAVEAT, route_table
from tbprof.render.style import Style
from tbprof.render.table import amount, duration, table, wall_cpu_and_waiting
from tbprof.terminal import printable

_WIDTH = 118
_ROUTES_SHOWN = 8
_ROUTES_EXPLAINED = 4
_WORTH_EXPLAINING = 0.02


def header(analysis: Analysis, style: Style) -> list[str]:
    profile = analysis.profile
    both = f" (also has {'cpu' if analysis.measure == 'wall' else 'wall'})" if len(profile.clocks) > 1 else ""
    facts = ["clock: " + (analysis.measure + both if profile.states_clock else "not stated in a pstats file")]
    if profile.elapsed is not None:
        facts.append(f"elapsed: {duration(profile.elapsed)}")
    if analysis.total_calls is not None:
        facts.append(f"calls: {analysis.total_calls:,}")
    elif profile.sample_interval:
        samples = round(sum(row.tottime for row in analysis.functions) / profile.sample_interval)
        facts.append(f"samples: {samples:,}, one per thread every {duration(profile.sample_interval)}")
    if profile.units:
        facts.append(f"requests: {len(profile.units):,}")
    if profile.labelled:
        facts.append(f"recording: {os.path.basename(profile.source)}")
    lines = [style.heading(printable(f"tbprof {profile.mode}: {profile.target}")), printable("   ".join(facts))]
    return lines + ([printable(f"only: {analysis.selection}")] if str(analysis.selection) else [])


def warning_lines(texts: Sequence[str], style: Style) -> list[str]:
    wrapper = textwrap.TextWrapper(_WIDTH, "! ", "  ", break_long_words=False, break_on_hyphens=False)
    lines = [style.warning(line) for warning in texts for line in wrapper.wrap(printable(warning))]
    return [style.heading("Warnings"), *lines] if lines else []


def warnings(analysis: Analysis, style: Style) -> list[str]:
    return warning_lines(analysis.warnings, style)


def _shares(shares: Sequence[Share], whole: int, joint: str) -> str:
    return printable(joint.join(f"{share.function.short_name} {min(share.time / whole, 1):.0%}" for share in shares))


def _explanation(found: Causes) -> list[str]:
    if not found.whole:
        return []
    parts = (
        ("in:  ", _shares(found.chain, found.whole, " > ")),
        ("and: ", _shares(found.branch, found.whole, " > ")),
        ("own: ", _shares(found.costliest, found.whole, ", ")),
    )
    return [f"      {title}{text}" for title, text in parts if text]


def _explain(analysis: Analysis, wanted: Callable[[Label], bool]) -> list[str]:
    return _explanation(causes(analysis.profile, analysis.measure, wanted))


def _explain_activity(analysis: Analysis, activity: str, time: int) -> list[str]:
    if activity == model.IMPORTS:
        slowest = slowest_imports(analysis.profile, analysis.measure, activity)
        return [f"      in:  {_shares(slowest, time, ', ')}"] if slowest else []
    if activity in (model.INIT, model.LOADING, model.MAIN):
        return _explain(analysis, lambda label: label.activity == activity)
    return []


def where_the_time_went(analysis: Analysis, style: Style) -> list[str]:
    profile = analysis.profile
    parts = overview.by_activity(profile)
    if not parts or not profile.processes:
        return []
    times = [part.own[analysis.measure] for part in parts]
    busy = sum(time for part, time in zip(parts, times, strict=True) if part.name != overview.IDLE) or 1
    two_clocks = len(profile.clocks) > 1
    cells = [
        (
            overview.title(part.name),
            *(wall_cpu_and_waiting(part.own) if two_clocks else [amount(analysis.measure, time)]),
            "" if part.name == overview.IDLE else f"{time / busy:.0%}",
        )
        for part, time in zip(parts, times, strict=True)
    ]
    columns = ["wall", "cpu", "waiting"] if two_clocks else [analysis.measure]
    heading, *rows = table(["activity", *columns, "share"], cells, "l" + "r" * (len(columns) + 1)).split("\n")
    aside = "summed over threads; in: costliest chain of calls; own: functions' own time"
    lines = [style.heading("Where the time went", aside), *([f"  {heading}"] if two_clocks else [])]
    for row, part, time in zip(rows, parts, times, strict=True):
        lines.append(f"  {row}")
        if time >= _WORTH_EXPLAINING * busy:
            lines += _explain_activity(analysis, part.name, time)
    return lines


def routes(analysis: Analysis, style: Style, top: int) -> list[str]:
    shown = analysis.routes[: min(top, _ROUTES_SHOWN)]
    if not shown:
        return []
    heading, *rows = route_table(shown).split("\n")
    lines = [style.heading("Routes by total time", CAVEAT), heading]
    for rank, (line, route) in enumerate(zip(rows, shown, strict=True)):
        lines.append(line)
        if rank < _ROUTES_EXPLAINED:
            lines += _explain(analysis, lambda label, name=route.name: label.route == name)  # type: ignore[misc]
    return [*lines, "... [see profile-routes.txt]"]
