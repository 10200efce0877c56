"""The page of `tbprof diff --html`."""

from collections.abc import Sequence

from tbprof.analysis.diff import Diff, FunctionChange
from tbprof.analysis.diff_flame import diff_flame
from tbprof.analysis.stacks import ESTIMATE
from tbprof.errors import UserError
from tbprof.model import CLOCKS
from tbprof.render.diff import NOISE, PER_REQUEST, run_name, time_title
from tbprof.render.html.frames import FunctionTable, measure_data, pruned_stacks, text, tree_data
from tbprof.render.html.page import assemble
from tbprof.terminal import printable

_MOST_ROWS = 20


def diff_page(diff: Diff, functions: Sequence[FunctionChange]) -> str:
    if not (diff.time and any(diff.time)):
        raise UserError(
            "--html needs function times from both runs. `tbprof wall`, `cpu`, `both` and `sample` have them."
        )
    graph = diff_flame(diff)
    table = FunctionTable(diff.new.profile)
    changed = [row for row in functions if row.tottime.difference]
    remarks = [pruned_stacks(graph.pruned)] if graph.pruned else []
    if max(len(changed), len(diff.routes)) > _MOST_ROWS:
        remarks.append(f"The tables have the {_MOST_ROWS} largest changes. `tbprof diff --json` has them all.")
    data = {
        "runs": [text(run_name(side)) for side in diff.sides],
        "measure": measure_data(diff.new.analysis.measure),
        "clock": diff.clock if diff.clock in CLOCKS else None,
        "only": text(str(diff.new.analysis.selection)),
        "perRequest": PER_REQUEST if diff.per_request else None,
        "warnings": list(map(printable, diff.warnings)),
        "remarks": remarks if diff.in_bytes else [*remarks, NOISE],
        "timeTitle": time_title(diff),
        "time": diff.time,
        "calls": diff.calls,
        "requests": [len(side.profile.units) for side in diff.sides if diff.labelled],
        "routes": [
            (text(row.route.name), row.held or row.latency, row.requests, row.first_only and not diff.in_bytes)
            for row in diff.routes[:_MOST_ROWS]
        ],
        "changes": [(table[row.function], row.tottime, row.calls, row.cumtime) for row in changed[:_MOST_ROWS]],
        "flame": {**tree_data(graph.tree, table), "estimate": ESTIMATE if graph.estimated else None},
    }
    return assemble("diff", {**data, "functions": table.data()})
