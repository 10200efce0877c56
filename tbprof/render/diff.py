"""`tbprof diff` as text."""

import os
from collections.abc import Callable, Sequence

from tbprof.analysis import times_of_day
from tbprof.analysis.culprits import Culprit
from tbprof.analysis.diff import Change, Diff, FunctionChange, RouteChange, Side
from tbprof.analysis.findings import wording
from tbprof.analysis.findings.finding import Finding
from tbprof.analysis.overview import title as activity_title
from tbprof.render.first_screen import WIDTH, finding_lines
from tbprof.render.overview import warning_lines
from tbprof.render.style import Style
from tbprof.render.table import duration, size, table
from tbprof.terminal import printable

PER_REQUEST = (
    "The traffic differs, so figures are per request, for the routes that both runs served, in the old run's mix."
)
NOISE = "Times vary from run to run, so one pair proves little. `tbprof compare` gives a verdict."
_MOST_FINDINGS = 5
_LEGEND = "[first]: a run had only one request to this route, so these are both runs' first requests."


def run_name(side: Side) -> str:
    profile = side.profile
    name = os.path.basename(profile.source) if profile.labelled else profile.source
    return f"{name}, {times_of_day.span(profile)}" if profile.window and profile.window.arguments else name


def per_request(diff: Diff) -> str:
    return PER_REQUEST.replace("request", diff.noun)


def time_title(diff: Diff) -> str:
    if diff.in_bytes:
        return diff.measure.title
    return f"time per {diff.noun}" if diff.per_request else "busy time" if diff.labelled else "time"


def _spelling(diff: Diff) -> Callable[[float], str]:
    return size if diff.in_bytes else duration


def _count(number: float) -> str:
    """Calls per request need not be whole."""
    if abs(number) >= 100:
        return f"{number:,.0f}"
    return f"{number:.3g}" if abs(number) >= 0.001 else f"{number:.6f}".rstrip("0").rstrip(".")


def _signed(change: Change, spell: Callable[[float], str]) -> str:
    if not change.difference:
        return "0"
    return ("+" if change.difference > 0 else "-") + spell(abs(change.difference))


def _relative(change: Change) -> str:
    if not (change.old and change.difference):
        return ""
    share = change.difference / change.old
    # Only what has gone altogether may say -100%.
    return f"{max(share, -0.99 if change.new else -1):+,.0%}" if abs(share) >= 0.005 else ""


def _cells(change: Change | None, spell: Callable[[float], str]) -> tuple[str | None, ...]:
    if change is None:
        return None, None, None, ""
    return spell(change.old), spell(change.new), _signed(change, spell), _relative(change)


def _arrow(change: Change | None, spell: Callable[[float], str]) -> str | None:
    if change is None:
        return None
    return f"{spell(change.old)} -> {spell(change.new)}" if change.difference else spell(change.new)


def _marked(name: object, row: FunctionChange | RouteChange) -> str:
    return f"{name} [only in {'new' if row.new else 'old'}]" if not (row.old and row.new) else str(name)


def _header(diff: Diff, style: Style) -> list[str]:
    lines = [style.heading("tbprof diff", diff.measure.title if diff.clock else "clock not stated in pstats files")]
    for name, side in zip(("old", "new"), diff.sides, strict=True):
        profile = side.profile
        facts = [f"{diff.noun}s: {profile.unit_count:,}", profile.target] if profile.labelled else []
        lines.append(printable("   ".join([f"{name}: {run_name(side)}", *facts])))
    if selection := str(diff.new.analysis.selection):
        lines.append(printable(f"only: {selection}"))
    return lines


def _totals(diff: Diff) -> list[str]:
    each = f" per {diff.noun}" * diff.per_request
    waited = f"latency{each}" if each else f"latency of all {diff.noun}s"
    figures = (
        (waited, diff.waited, duration),
        (time_title(diff), diff.time, _spelling(diff)),
        (f"calls{each}", diff.calls, _count),
    )
    rows = [(name, *_cells(change, spell)) for name, change, spell in figures if change]
    return (
        [*[per_request(diff)] * diff.per_request, table(("", "old", "new", "change", ""), rows, "lrrrr")]
        if rows
        else []
    )


def _section(title: str, headings: Sequence[str], rows: Sequence[Sequence[object]], changed: int) -> list[str]:
    if not rows:
        return [title, "No change."]
    more = [f"... and {changed - len(rows):,} more (--top)"] if changed > len(rows) else []
    return [title, table(headings, rows, "r" * (len(headings) - 1) + "l"), *more]


def culprit_remarks(diff: Diff, culprit: Culprit) -> list[str]:
    """Where the change is, and what is known of its reason."""
    remarks = [culprit.label.route or activity_title(culprit.label.activity)] * diff.labelled
    calls, caller = diff.calls_of(culprit.function), diff.caller_of(culprit)
    if calls and calls.difference:
        remarks.append(f"calls {_arrow(calls, _count)}" + (f", from {wording.name(caller)}" if caller else ""))
    if culprit.callee:
        remarks.append(f"mostly in {culprit.callee.short_name}")
    return remarks


def _culprits(diff: Diff, style: Style, top: int) -> list[str]:
    each = f", per {diff.noun}" * diff.per_request
    lines = [style.heading("What changed", f"each function with the library code that it calls{each}")]
    for rank, culprit in enumerate(diff.culprits[:top], 1):
        function, change = culprit.function, Change(culprit.old, culprit.new)
        figures = f"{_arrow(change, _spelling(diff))}, {_signed(change, _spelling(diff))}"
        text = printable(f"{rank}. {wording.name(function)}: {figures}")
        place = "" if function.is_builtin else printable(f"{function.file}:{culprit.line}")
        lines.append(f"{text}  {place.rjust(WIDTH - len(text) - 2)}".rstrip())
        if remarks := culprit_remarks(diff, culprit):
            lines.append(printable("   " + "; ".join(remarks)))
    return lines if diff.culprits else [lines[0], "No function's cost changed by more than runs vary."]


def _findings(title: str, findings: Sequence[Finding], style: Style, top: int) -> list[str]:
    shown = [finding._replace(remarks=(), advice="") for finding in findings[: min(top, _MOST_FINDINGS)]]
    lines = [line for rank, finding in enumerate(shown, 1) for line in finding_lines(finding, rank)]
    more = f"{len(findings) - len(shown)} more in --json" * (len(findings) > len(shown))
    return [style.heading(title, more), *lines] if lines else []


def _routes(diff: Diff, style: Style, top: int) -> list[str]:
    shown = diff.routes[:top]
    rows = [
        (
            *_cells(row.held or row.latency, _spelling(diff)),
            _arrow(row.requests, _count),
            *[_arrow(row.calls, _count)] * diff.counts_calls,
            _marked(row.route.name, row) + " [first]" * (row.first_only and not diff.in_bytes),
        )
        for row in shown
    ]
    headings = ("old", "new", "change", "", f"{diff.noun}s", *[f"calls per {diff.noun}"] * diff.counts_calls, "route")
    if diff.in_bytes:
        return _section(style.heading("Routes by change in bytes"), headings, rows, len(diff.routes))
    title = style.heading("Routes by change in time", "median latency, with the profiler's overhead")
    return _section(title, headings, rows, len(diff.routes)) + [_LEGEND.replace("request", diff.noun)] * any(
        row.first_only for row in shown
    )


def _by_time(diff: Diff, functions: Sequence[FunctionChange], style: Style, top: int) -> list[str]:
    changed = [row for row in functions if row.tottime.difference]
    rows = [
        (
            *_cells(row.tottime, _spelling(diff)),
            _signed(row.cumtime, _spelling(diff)),
            *[_arrow(row.calls, _count)] * diff.counts_calls,
            _marked(row.function, row),
        )
        for row in changed[:top]
    ]
    headings = ("old", "new", "change", "", "with callees", *["calls"] * diff.counts_calls, "function")
    title = style.heading(
        f"Functions by change in own {'bytes' if diff.in_bytes else 'time'}", f"per {diff.noun}" * diff.per_request
    )
    return _section(title, headings, rows, len(changed))


def _by_calls(diff: Diff, functions: Sequence[FunctionChange], style: Style, top: int) -> list[str]:
    changed = [(row.calls, row) for row in functions if row.calls and row.calls.difference]
    changed.sort(key=lambda pair: -abs(pair[0].difference))
    rows = [(*_cells(calls, _count), _marked(row.function, row)) for calls, row in changed[:top]]
    title = style.heading("Functions by change in calls", f"per {diff.noun}" * diff.per_request)
    return _section(title, ("old", "new", "change", "", "function"), rows, len(changed))


def diff_text(diff: Diff, functions: Sequence[FunctionChange], style: Style, top: int) -> str:
    sections = [_header(diff, style), warning_lines(diff.warnings, style), _totals(diff)]
    if diff.has_functions:
        sections.append(_culprits(diff, style, top))
        sections.append(_findings("Findings that came", diff.findings_came, style, top))
        sections.append(_findings("Findings that went", diff.findings_went, style, top))
    if diff.routes:
        sections.append(_routes(diff, style, top))
    if diff.has_functions:
        sections.append(_by_time(diff, functions, style, top))
    if diff.counts_calls:
        sections.append(_by_calls(diff, functions, style, top))
    return "\n\n".join("\n".join(section) for section in [*sections, [NOISE] * (not diff.in_bytes)] if section) + "\n"
