"""Finding the runs of a logdir, and the graph and traced steps in each."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

from tbprof.errors import UserError
from tbprof.ops.graph import Graph, graph_from_proto
from tbprof.ops.protos import DecodeError, Event, GraphDef, MetaGraphDef, RunMetadata
from tbprof.ops.records import read_records
from tbprof.ops.trace import Trace, executions_from_proto

# TensorFlow 2 writes run metadata as summaries of these plugins.
_METADATA_PLUGINS = ("graph_run_metadata", "graph_run_metadata_graph", "graph_tagged_run_metadata")


@dataclass
class Run:
    name: str
    graph: Graph = field(default_factory=dict)
    traces: list[Trace] = field(default_factory=list)


def find_runs(logdir: Path, warnings: list[str]) -> dict[str, list[Path]]:
    """Map each run's name to its event files, oldest first. As in TensorBoard, a run is a folder."""
    if os.path.isfile(logdir):
        return {".": [logdir]}
    if not os.path.isdir(logdir):
        raise UserError(f"there is no folder {logdir}; --logdir takes a local folder of event files")

    def unreadable(error: OSError) -> None:
        warnings.append(f"cannot read {error.filename}: {error.strerror}")

    runs = {}
    for folder, names in _walk(logdir, unreadable):
        # macOS leaves "._NAME" beside each file that it copies to another file system.
        files = [Path(folder, name) for name in sorted(names) if "tfevents" in name and not name.startswith("._")]
        if files := [path for path in files if os.path.isfile(path)]:
            runs[Path(folder).relative_to(logdir).as_posix()] = files
    return runs


def has_xplane(logdir: Path) -> bool:
    names = (name for _, names in _walk(logdir, None) for name in names)
    return any(name.endswith(".xplane.pb") for name in chain([logdir.name], names))


def _walk(logdir: Path, on_error: Callable[[OSError], None] | None) -> Iterator[tuple[str, list[str]]]:
    """Each folder and its files. Links are followed, as TensorBoard follows them, but never in a circle."""
    visited = set()
    for folder, subfolders, names in os.walk(logdir, onerror=on_error, followlinks=True):
        if os.path.realpath(folder) in visited:
            subfolders.clear()
            continue
        visited.add(os.path.realpath(folder))
        subfolders.sort()
        yield folder, names


def read_run(name: str, files: list[Path], warnings: list[str]) -> Run:
    run = Run(name)
    plugin_of_tag: dict[str, str] = {}
    for path in files:
        try:
            for record in read_records(path, warnings):
                try:
                    event = Event.FromString(record.data)
                    parts = list(_parts(event, plugin_of_tag))
                    if parts and not record.is_intact():
                        raise DecodeError
                    for kind, tag, data in parts:
                        _add(run, kind, tag, event.step, data)
                except DecodeError:
                    warnings.append(f"{path}: skipped a damaged record at byte {record.offset:,}")
        except OSError as error:
            warnings.append(f"cannot read {path}: {error.strerror}")
    return run


def _parts(event: Any, plugin_of_tag: dict[str, str]) -> Iterator[tuple[str, str, bytes]]:
    """The kind, tag and bytes of each graph or run metadata in an event."""
    kind = event.WhichOneof("what")
    if kind in ("graph_def", "meta_graph_def"):
        yield kind, "", getattr(event, kind)
    elif kind == "tagged_run_metadata":
        yield "run_metadata", event.tagged_run_metadata.tag, event.tagged_run_metadata.run_metadata
    elif kind == "summary":
        for value in event.summary.value:
            # Only the first value of a tag need name its plugin.
            plugin = plugin_of_tag.setdefault(value.tag, value.metadata.plugin_data.plugin_name)
            if plugin in _METADATA_PLUGINS and value.tensor.string_val:
                yield "run_metadata", value.tag, value.tensor.string_val[0]


def _add(run: Run, kind: str, tag: str, step: int, data: bytes) -> None:
    if kind == "graph_def":
        run.graph = graph_from_proto(GraphDef.FromString(data))
    elif kind == "meta_graph_def":
        run.graph = run.graph or graph_from_proto(MetaGraphDef.FromString(data).graph_def)
    else:
        metadata = RunMetadata.FromString(data)
        for function in metadata.function_graphs:
            run.graph = graph_from_proto(function.pre_optimization_graph) | run.graph
        if executions := executions_from_proto(metadata):
            run.traces.append(Trace(tag, step, executions))
