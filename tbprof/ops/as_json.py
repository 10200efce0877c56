"""The op report as JSON. Times are seconds, as in `tbprof report --json`."""

import json

from tbprof.ops.report import OpsReport, RunReport
from tbprof.ops.rows import Cost, Op, group_rows


def report_as_json(report: OpsReport, by: str | None) -> str:
    return json.dumps({"runs": [_run(run, by) for run in report.runs], "warnings": report.warnings}, indent=2)


def _run(run: RunReport, by: str | None) -> dict[str, object]:
    result: dict[str, object] = {"run": run.name, "tags": run.tags, "ops": [_op(op) for op in run.ops]}
    if by:
        result["groups"] = [
            {by: group.name, "ops": group.ops, **_cost(group.cost)} for group in group_rows(run.ops, by)
        ]
    return result


def _op(op: Op) -> dict[str, object]:
    outputs = [
        {"shape": out.shape, "source": out.source, "varies": out.varies, "static": out.static, "observed": out.observed}
        for out in op.outputs
    ]
    identity = {"name": op.name, "type": op.type, "ran_as": op.ran_as, "device": op.device, "in_graph": op.in_graph}
    return {**identity, **_cost(op.cost), "outputs": outputs}


def _cost(cost: Cost) -> dict[str, object]:
    return {
        "runs": cost.runs,
        "first": _seconds(cost.first),
        "median": _seconds(cost.median),
        "times": [_seconds(micros) for micros in cost.times],
        "output_bytes": cost.peak_bytes,
    }


def _seconds(micros: float | None) -> float | None:
    return None if micros is None else micros / 1_000_000
