"""The function tables, in pstats' column order."""

from collections.abc import Sequence

from tbprof.analysis.functions import FunctionRow
from tbprof.analysis.profile_analysis import Analysis
from tbprof.model import NANOSECONDS, TIME, Measure
from tbprof.render.table import amount
from tbprof.terminal import printable

UNFINISHED = "[unfinished]"
RESUMPTIONS = "[resumptions]"
ROUGH = "[rough]"
LEGEND = {
    UNFINISHED: "at least one call was still running at the end, and is timed up to then",
    RESUMPTIONS: "yappi counts each resumption of this function as a call",
    ROUGH: "tracing took longer than the time shown, so that is an estimate. `tbprof sample` measures it",
}

_COUNTED = ("ncalls", "tottime", "percall", "cumtime", "percall")
_SAMPLED = ("samples", "tottime", "cumsamples", "cumtime")


def function_name(row: FunctionRow) -> str:
    marks = [UNFINISHED] * bool(row.cost.unfinished) + [RESUMPTIONS] * row.counts_resumptions + [ROUGH] * row.rough
    return " ".join([printable(str(row.function)), *marks])


def _counted_cells(row: FunctionRow) -> tuple[str, ...]:
    calls, primitive = row.cost.calls, row.cost.primitive
    return (
        str(calls) if calls == primitive else f"{calls}/{primitive}",
        f"{row.tottime / NANOSECONDS:.6f}",
        f"{row.tottime_per_call / NANOSECONDS:.9f}",
        f"{row.cumtime / NANOSECONDS:.6f}",
        f"{row.cumtime_per_call / NANOSECONDS:.9f}",
    )


def _sampled_cells(row: FunctionRow, interval: int) -> tuple[str, ...]:
    return (
        str(round(row.tottime / interval)),
        f"{row.tottime / NANOSECONDS:.3f}",
        str(round(row.cumtime / interval)),
        f"{row.cumtime / NANOSECONDS:.3f}",
    )


def unit_remark(analysis: Analysis) -> str:
    measure = Measure.named(analysis.measure)
    return "times in seconds" if measure.unit == TIME else measure.title


def function_lines(analysis: Analysis, rows: Sequence[FunctionRow]) -> tuple[str, list[str]]:
    """The heading, and one line for each row."""
    profile, measure = analysis.profile, analysis.measure
    headings: Sequence[str]
    if profile.counts_calls and Measure.named(measure).unit == TIME:
        headings = _COUNTED
        cells = [_counted_cells(row) for row in rows]
    elif profile.sample_interval:
        headings = _SAMPLED
        cells = [_sampled_cells(row, profile.sample_interval) for row in rows]
    else:
        headings = ("own", "cumulative")
        cells = [(amount(measure, row.tottime), amount(measure, row.cumtime)) for row in rows]
    layout = "".join(f"{{:>{max(map(len, column))}}}  " for column in zip(headings, *cells, strict=True)) + "{}"
    lines = [layout.format(*numbers, function_name(row)) for numbers, row in zip(cells, rows, strict=True)]
    return layout.format(*headings, "filename:lineno(function)"), lines


def function_table(analysis: Analysis, rows: Sequence[FunctionRow]) -> str:
    heading, lines = function_lines(analysis, rows)
    return "\n".join([heading, *lines])


def legend(text: str) -> list[str]:
    """Explain the marks that `text` uses."""
    return [f"{mark}: {meaning}." for mark, meaning in LEGEND.items() if mark in text]
