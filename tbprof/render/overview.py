"""The top of the summary: what ran, what to beware of, where the time went, and the slow routes with their causes."""

import os
import re
import textwrap
from collections.abc import Callable, Sequence

from tbprof import model
from tbprof.analysis import overview, times_of_day, words
from tbprof.analysis.blame import Chains, Share, chains
from tbprof.analysis.profile_analysis import Analysis
from tbprof.analysis.routes import units_by_noun, units_title
from tbprof.model import Label, Profile
from tbprof.render.routes import CAVEAT, route_table, split_in_words
from tbprof.render.style import Style
from tbprof.render.table import amount, duration, table, wall_cpu_and_waiting
from tbprof.terminal import printable

_WIDTH = 100
_UNSTATED = "not stated in a pstats file"
_ROUTES_SHOWN = 8
_ROUTES_EXPLAINED = 4
_WORTH_EXPLAINING = 0.02
_BUSY_MACHINE = 1.5


def correction(profile: Profile) -> str:
    if profile.corrected is None:
        return ""
    return "times corrected for tracing" if profile.corrected else "raw times, with the cost of tracing"


def _was_busy(analysis: Analysis) -> bool:
    return bool(analysis.profile.paths) and analysis.paths.slowdown >= _BUSY_MACHINE


def busy_machine(analysis: Analysis) -> list[str]:
    """A warning about wall times, if they need one."""
    if "wall" not in analysis.profile.measures or not _was_busy(analysis):
        return []
    return [f"The machine was busy: work took {analysis.paths.slowdown:.1f} times its cpu time."]


def machine_load(analysis: Analysis) -> list[str]:
    return [f"! {warning}" for warning in busy_machine(analysis)] if analysis.measure == "wall" else []


def facts(analysis: Analysis) -> list[str]:
    profile, measure = analysis.profile, analysis.measure
    others = ", ".join(other for other in profile.clocks or profile.measures if other != measure)
    shown = f"{measure} (also has {others})" if others else measure
    found = [f"{'clock' if profile.clocks else 'measure'}: {shown if profile.states_clock else _UNSTATED}"]
    if analysis.total_calls is not None:
        found.append(f"calls: {analysis.total_calls:,}")
    elif profile.sample_interval:
        samples = round(sum(row.tottime for row in analysis.functions) / profile.sample_interval)
        found.append(f"samples: {samples:,}, one per thread every {duration(profile.sample_interval)}")
    if profile.labelled and profile.source:
        found.append(f"recording: {os.path.basename(profile.source)}")
    return found


def extent(analysis: Analysis) -> str:
    """Such as "14:02:10 to 14:09:00 CET, 150 requests, times corrected for tracing"."""
    profile = analysis.profile
    elapsed = times_of_day.span(profile) or ("" if profile.elapsed is None else words.time(profile.elapsed))
    units = (words.count(count, noun) for noun, count in units_by_noun(analysis.routes).items())
    return ", ".join(filter(None, (elapsed, *units, correction(profile))))


def see_file(profile: Profile, name: str) -> list[str]:
    """A block that was never saved has no files."""
    return [f"... [see {name}]"] if profile.source or profile.runs else []


def title(analysis: Analysis) -> str:
    return printable(f"tbprof {analysis.profile.mode}: {analysis.profile.target}")


def only(analysis: Analysis) -> list[str]:
    return [printable(f"only: {analysis.selection}")] if str(analysis.selection) else []


def header(analysis: Analysis, style: Style) -> list[str]:
    about = printable("   ".join(filter(None, [extent(analysis), *facts(analysis)])))
    return [style.heading(title(analysis)), about, *only(analysis)]


def warning_lines(texts: Sequence[str], style: Style) -> list[str]:
    wrapper = textwrap.TextWrapper(_WIDTH, "! ", "  ", break_long_words=False, break_on_hyphens=False)
    lines = [style.warning(line) for warning in texts for line in wrapper.wrap(printable(warning))]
    return [style.heading("Warnings"), *lines] if lines else []


def warnings(analysis: Analysis, style: Style) -> list[str]:
    return warning_lines(analysis.warnings, style)


def _shares(shares: Sequence[Share], whole: int, joint: str) -> str:
    return printable(joint.join(f"{share.function.short_name} {min(share.time / whole, 1):.0%}" for share in shares))


def _wrapped(title: str, text: str) -> list[str]:
    """Lines break only after a share."""
    lines = [" " * 6 + title]
    for step in re.split(r"(?<=%) (?=>)|(?<=%,) ", text):
        if len(lines[-1]) + len(step) > _WIDTH and lines[-1].rstrip(" ,").endswith("%"):
            lines.append(" " * (6 + len(title)))
        lines[-1] += step + " "
    return [line.rstrip() for line in lines] if text else []


def _explanation(found: Chains) -> list[str]:
    if not found.whole:
        return []
    parts = (
        ("in:  ", _shares(found.chain, found.whole, " > ")),
        ("and: ", _shares(found.branch, found.whole, " > ")),
        ("own: ", _shares(found.costliest, found.whole, ", ")),
    )
    return [line for title, text in parts for line in _wrapped(title, text)]


def _explain(analysis: Analysis, wanted: Callable[[Label], bool]) -> list[str]:
    return _explanation(chains(analysis.paths, wanted))


def _explain_activity(analysis: Analysis, activity: str, time: int) -> list[str]:
    if activity == model.IMPORTS:
        slowest = overview.slowest_imports(analysis.profile, analysis.measure)
        return _wrapped("in:  ", _shares(slowest, time, ", "))
    if activity not in (model.REQUESTS, overview.IDLE):
        return _explain(analysis, lambda label: label.activity == activity)
    return []


def where_the_time_went(analysis: Analysis, style: Style) -> list[str]:
    profile = analysis.profile
    parts = analysis.activities
    if not parts or not profile.processes:
        return []
    times = [part.own[analysis.measure] for part in parts]
    busy = sum(time for part, time in zip(parts, times, strict=True) if part.name != overview.IDLE) or 1
    two_clocks = len(profile.clocks) > 1
    cells = [
        (
            units_title(analysis.routes) if part.name == model.REQUESTS else overview.title(part.name),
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
    heading, *rows = route_table(shown, with_split=False).split("\n")
    lines = [style.heading("Routes by total time", CAVEAT), heading]
    for rank, (line, route) in enumerate(zip(rows, shown, strict=True)):
        lines.append(line)
        if rank < _ROUTES_EXPLAINED and not route.is_stream:
            lines += _wrapped("is:  ", split_in_words(route, busy=_was_busy(analysis)))
            lines += _explain(analysis, lambda label, name=route.name: label.route == name)  # type: ignore[misc]
    return [*lines, *see_file(analysis.profile, "profile-routes.txt")]
