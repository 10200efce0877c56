"""The op report as tables."""

import re
from collections.abc import Sequence

from tbprof.ops.report import OpsReport, RunReport
from tbprof.ops.rows import Cost, Op, group_rows
from tbprof.ops.shapes import KnownShape, Output, Shape
from tbprof.render.table import UNKNOWN, table
from tbprof.terminal import printable

_COST_HEADERS = ("runs", "first us", "median us", "out bytes")
_MAX_SHAPES_LISTED = 3
_LOCAL_DEVICE_PREFIX = re.compile(r"^(/job:localhost/replica:0/task:0)?/(device:)?")


def report_as_text(report: OpsReport, by: str | None) -> str:
    return "\n\n".join(_run_text(run, by) for run in report.runs)


def _run_text(run: RunReport, by: str | None) -> str:
    steps = f"1 traced step, {run.tags[0]}"
    if len(run.tags) > 1:
        steps = f"{len(run.tags):,} traced steps, {run.tags[0]} to {run.tags[-1]}"
    lines = [printable(f"run {run.name}: {steps}")]
    if by:
        groups = ([group.name, group.ops, *_cost_cells(group.cost)] for group in group_rows(run.ops, by))
        lines.append(table([by, "ops", *_COST_HEADERS], groups, "lrrrrr"))
        if by == "scope":
            lines.append("A scope includes the scopes inside it.")
    else:
        lines.append(table(["op", "type", "device", *_COST_HEADERS, "shape"], map(_op_cells, run.ops), "lllrrrrl"))
        if not all(op.in_graph for op in run.ops):
            lines.append("* ran, but is not in the graph under this name")
    return "\n".join(lines)


def _op_cells(op: Op) -> list[object]:
    device = _LOCAL_DEVICE_PREFIX.sub("", op.device) if op.device else None
    shapes = "; ".join(map(_output_text, op.outputs)) or UNKNOWN
    return [op.name if op.in_graph else f"{op.name} *", op.type_label, device, *_cost_cells(op.cost), shapes]


def _cost_cells(cost: Cost) -> list[str]:
    if cost.first is None:
        return ["0", UNKNOWN, UNKNOWN, UNKNOWN]
    median = UNKNOWN if cost.median is None else f"{cost.median:,.1f}"
    least, most = min(cost.output_bytes.values()), max(cost.output_bytes.values())
    return [f"{cost.runs:,}", f"{cost.first:,}", median, f"{least:,}..{most:,}" if least != most else f"{most:,}"]


def _output_text(output: Output) -> str:
    if not output.observed:
        return f"{_shape_text(output.static)} {output.source}"
    if not output.varies:
        return f"{_shape_text(output.observed[0])} observed"
    return f"{_variety_text(output.observed)} observed, varies"


def _variety_text(shapes: Sequence[KnownShape]) -> str:
    listed = " / ".join(map(_shape_text, shapes[:_MAX_SHAPES_LISTED]))
    if len(shapes) <= _MAX_SHAPES_LISTED:
        return listed
    if len(set(map(len, shapes))) > 1:
        return f"{listed} / {len(shapes) - _MAX_SHAPES_LISTED:,} more"
    spans = [(min(sizes), max(sizes)) for sizes in zip(*shapes, strict=True)]
    return "[" + ",".join(f"{least}..{most}" if least != most else str(most) for least, most in spans) + "]"


def _shape_text(shape: Shape) -> str:
    return "?" if shape is None else "[" + ",".join("?" if size is None else str(size) for size in shape) + "]"
