"""The page of `tbprof diff --html`."""

from collections.abc import Sequence
from typing import Any

from tbprof.analysis.diff import Diff, FunctionChange, RouteChange
from tbprof.analysis.diff_flame import diff_flame
from tbprof.errors import UserError
from tbprof.model import CLOCKS
from tbprof.render.diff import NOISE, culprit_remarks, per_request, run_name, time_title
from tbprof.render.html.findings import finding_data
from tbprof.render.html.frames import FunctionTable, flame_data, flame_remarks, measure_data, text
from tbprof.render.html.page import assemble
from tbprof.terminal import printable

_MOST_ROWS = 20


def _culprits(diff: Diff, table: FunctionTable) -> list[dict[str, Any]]:
    return [
        {
            "function": table[culprit.function],
            "line": culprit.line,
            "cost": (culprit.old, culprit.new),
            "remarks": list(map(text, culprit_remarks(diff, culprit))),
        }
        for culprit in diff.culprits
    ]


def _findings(diff: Diff, table: FunctionTable) -> dict[str, list[dict[str, Any]]]:
    """By the run that alone has them. `frame` is the function as the graph has it, which is under its new name."""
    data: dict[str, list[dict[str, Any]]] = {"old": [], "new": []}
    for name, side, findings in (("old", diff.old, diff.findings_went), ("new", diff.new, diff.findings_came)):
        renamed = diff.renamed if side is diff.old else {}
        for finding in findings[:_MOST_ROWS]:
            frame = finding.function and table[renamed.get(finding.function, finding.function)]
            data[name].append({**finding_data(finding, side.profile, table), "frame": frame})
    return data


def _route(diff: Diff, row: RouteChange) -> tuple[Any, ...]:
    """Its name, its old and new figure, its requests, and whether the figures are those of first requests."""
    if figures := row.held or row.latency:
        return text(row.route.name), figures, row.requests, row.first_only and not diff.in_bytes
    medians = [side and (side.percentile(50) or side.first) for side in (row.old, row.new)]
    return text(row.route.name), [None, None] if diff.in_bytes else medians, row.requests, False


def diff_page(diff: Diff, functions: Sequence[FunctionChange]) -> str:
    if not (diff.time and any(diff.time)):
        raise UserError(
            "--html needs function times from both runs. `tbprof wall`, `cpu`, `both` and `sample` have them."
        )
    graph = diff_flame(diff)
    table = FunctionTable(diff.new.profile)
    changed = [row for row in functions if row.tottime.difference]
    remarks = flame_remarks(graph)
    if max(len(changed), len(diff.routes)) > _MOST_ROWS:
        remarks.append(f"The tables have the {_MOST_ROWS} largest changes. `tbprof diff --json` has them all.")
    data = {
        "runs": [text(run_name(side)) for side in diff.sides],
        "measure": measure_data(diff.new.analysis.measure),
        "clock": diff.clock if diff.clock in CLOCKS else None,
        "only": text(str(diff.new.analysis.selection)),
        "perRequest": per_request(diff) if diff.per_request else None,
        "noun": diff.noun,
        "culprits": _culprits(diff, table),
        "findings": _findings(diff, table),
        "warnings": list(map(printable, diff.warnings)),
        "remarks": remarks if diff.in_bytes else [*remarks, NOISE],
        "waited": diff.waited,
        "timeTitle": time_title(diff),
        "time": diff.time,
        "calls": diff.calls,
        "requests": [len(side.profile.units) for side in diff.sides if diff.labelled],
        "routes": [_route(diff, row) for row in diff.routes[:_MOST_ROWS]],
        "changes": [(table[row.function], row.tottime, row.calls, row.cumtime) for row in changed[:_MOST_ROWS]],
        "flame": flame_data(graph, table),
    }
    return assemble("diff", {**data, "functions": table.data()})
