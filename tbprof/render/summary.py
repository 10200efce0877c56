"""The summary that a run ends in, and that `tbprof report` prints again."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from tbprof.analysis import functions
from tbprof.analysis.functions import NEEDS_CALL_COUNTS, SORT_KEYS, FunctionRow, sort_rows
from tbprof.analysis.profile_analysis import Analysis
from tbprof.errors import UserError
from tbprof.render import overview, processes
from tbprof.render.first_screen import all_findings, first_screen
from tbprof.render.functions import function_name, function_table, legend, unit_remark
from tbprof.render.lines import line_sections
from tbprof.render.markers import marker_sections
from tbprof.render.memory import memory_sections
from tbprof.render.next_command import closer_look
from tbprof.render.queries import query_sections
from tbprof.render.single_units import hanging_stacks, url_table
from tbprof.render.slow_units import slow_units
from tbprof.render.style import Style
from tbprof.render.table import duration, table, wall_cpu_and_waiting
from tbprof.terminal import printable

DEFAULT_TOP = 20
_IDLE_NAMED = 3


@dataclass(frozen=True)
class View:
    top: int = DEFAULT_TOP
    sort: str | None = None  # one table instead of five
    match: str | None = None
    idle: bool = False
    style: Style = field(default_factory=Style)
    only_findings: bool = False


def _joined(sections: Iterable[Sequence[str]]) -> str:
    return "\n\n".join("\n".join(section) for section in sections if section) + "\n"


def _idle_line(analysis: Analysis) -> list[str]:
    waits = list(analysis.idle.by_function.items())[:_IDLE_NAMED]
    named = ", ".join(f"{function.short_name} {duration(time)}" for function, time in waits)
    line = f"Set aside below: {duration(analysis.idle.total)} of idle waits ({named}). --idle puts them back."
    return [printable(line)] if waits else []


def _side_by_side(rows: Sequence[FunctionRow], view: View) -> list[str]:
    cells = [
        (*wall_cpu_and_waiting(row.cost.own), *wall_cpu_and_waiting(row.cost.total), function_name(row))
        for row in sort_rows(rows, "tottime")[: view.top]
    ]
    headings = ("own wall", "own cpu", "own waiting", "cum wall", "cum cpu", "cum waiting", "function")
    return [view.style.heading("Wall, cpu and waiting", "by own time"), table(headings, cells, "rrrrrrl")]


def _coroutines(rows: Sequence[FunctionRow], view: View) -> list[str]:
    holding = {row.function: row.cost.total["wall"] - row.cost.total["awaiting"] for row in rows}
    ranked = sorted(rows, key=lambda row: -holding[row.function])[: view.top]
    cells = [
        (duration(holding[row.function]), duration(row.cost.total["awaiting"]), function_name(row)) for row in ranked
    ]
    headings = ("holding the loop", "awaiting", "coroutine")
    return [view.style.heading("Coroutines", "with their callees"), table(headings, cells, "rrl")] if rows else []


def _function_tables(analysis: Analysis, view: View) -> list[list[str]]:
    profile = analysis.profile
    if profile.listings:
        return line_sections(profile, view.style, view.top, view.match)
    if not profile.calls:
        return [["No function ran under this filter."]] if str(analysis.selection) else []
    # Whoever names a function wants to see it, idle or not.
    everything = view.idle or view.match is not None
    rows = functions.matching(analysis.functions if everything else analysis.busy_functions, view.match)
    if not rows:
        return [[printable(f"No function matches {view.match!r}.")]] if view.match else [_idle_line(analysis)]
    sections = [] if everything else [_idle_line(analysis)]
    if len(profile.clocks) > 1 and view.sort is None:
        sections.append(_side_by_side(rows, view))
        sections.append(_coroutines([row for row in rows if row.function in profile.coroutines], view))
    for key in [view.sort] if view.sort else SORT_KEYS:
        if profile.counts_calls or key not in NEEDS_CALL_COUNTS:
            top = function_table(analysis, sort_rows(rows, key)[: view.top])
            heading = view.style.heading(f"By {key}", unit_remark(analysis))
            sections.append([heading, top, *overview.see_file(profile, f"profile-{key}.txt")])
    return [*sections, legend(_joined(sections))]


def opening(analysis: Analysis) -> str:
    """The first screen, with which a summary without colours begins."""
    return _joined([first_screen(analysis, Style())[0]])


def summary(analysis: Analysis, view: View) -> str:
    if view.only_findings:
        return all_findings(analysis, view.style)
    profile, style = analysis.profile, view.style
    if view.sort or view.match:
        top = [overview.header(analysis, style), overview.warnings(analysis, style)]
        return _joined(top + _function_tables(analysis, view))
    screen, other_warnings = first_screen(analysis, style)
    sections = [
        screen,
        closer_look(analysis),
        hanging_stacks(analysis, style),
        [printable("   ".join(overview.facts(analysis)))],
        overview.warning_lines(other_warnings, style),
    ]
    tables = _function_tables(analysis, view)
    # Timed lines are what such a run was for.
    sections += tables if profile.listings else []
    sections += memory_sections(analysis, style, view.top) or [
        overview.where_the_time_went(analysis, style),
        overview.routes(analysis, style, view.top),
        slow_units(analysis, style),
        url_table(analysis, style, view.top),
    ]
    sections += query_sections(profile, style, view.top)
    sections += marker_sections(profile, style, view.top)
    sections += [] if profile.listings else tables
    rows = max(view.top, DEFAULT_TOP)
    return _joined([*sections, processes.processes(profile, style, rows), processes.threads(profile, style, rows)])


def call_graph(analysis: Analysis, view: View, name: str, *, callers: bool) -> str:
    """Who called the functions of that name, or whom they called."""
    profile = analysis.profile
    subjects = sort_rows(functions.named(analysis.functions, name), "cumtime")
    if not subjects:
        raise UserError(f"no function in this profile is named {name}. Look for one with --match TEXT.")
    related = functions.neighbours(profile, analysis.measure, callers=callers)
    sections = []
    for subject in subjects[: view.top]:
        rows = sort_rows(related.get(subject.function, []), view.sort or "cumtime")
        title = f"{'Callers' if callers else 'Callees'} of {function_name(subject)}"
        nothing = "None: it was the first frame of its thread." if callers else "None."
        more = [f"... and {len(rows) - view.top} more (--top)"] if len(rows) > view.top else []
        body = function_table(analysis, rows[: view.top]) if rows else nothing
        sections.append([view.style.heading(title, "each row has the calls between the two"), body, *more])
    if len(subjects) > view.top:
        sections.append([f"... and {len(subjects) - view.top} more functions of that name (--top)"])
    return _joined([*sections, legend(_joined(sections))])
