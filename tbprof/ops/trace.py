"""One traced step: what a RunMetadata says each node did."""

import re
from typing import Any, NamedTuple

from tbprof.ops.shapes import KnownShape

_TYPE_IN_LABEL = re.compile(r" = (\w+)\(")
_MAX_OUTPUTS = 100_000


class Execution(NamedTuple):
    node: str
    device: str
    type: str | None  # of the kernel that ran, which the optimiser may have swapped
    micros: int
    output_bytes: int
    shapes: dict[int, KnownShape]  # by output slot


class Trace(NamedTuple):
    tag: str
    step: int
    executions: list[Execution]


def executions_from_proto(run_metadata: Any) -> list[Execution]:
    lanes = run_metadata.step_stats.dev_stats
    devices = {lane.device for lane in lanes}
    return [
        _execution(stats, lane.device)
        for lane in lanes
        if not _repeats_another(lane.device, devices)
        for stats in lane.node_stats
    ]


def _repeats_another(device: str, devices: set[str]) -> bool:
    """A GPU trace lists each kernel under its own stream and again under stream:all."""
    gpu, _, lane = device.rpartition("/")
    return lane != "stream:all" and lane.startswith(("stream:", "memcpy")) and f"{gpu}/stream:all" in devices


def _execution(stats: Any, device: str) -> Execution:
    # Kernel lanes name a node "name:Type", and a graph allows no colon in a name.
    node, _, suffix = stats.node_name.partition(":")
    label = _TYPE_IN_LABEL.search(stats.timeline_label)
    shapes = {}
    for output in stats.output:
        shape = output.tensor_description.shape
        is_known = output.tensor_description.HasField("shape") and not shape.unknown_rank
        if is_known and 0 <= output.slot < _MAX_OUTPUTS and all(dim.size >= 0 for dim in shape.dim):
            shapes[output.slot] = tuple(dim.size for dim in shape.dim)
    return Execution(
        node,
        device,
        label[1] if label else re.split(r"\W", suffix)[0] or None,
        stats.all_end_rel_micros,
        sum(output.tensor_description.allocation_description.requested_bytes for output in stats.output),
        shapes,
    )
