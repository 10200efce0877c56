"""`tbprof ops`: choose the runs and steps of a logdir, and tabulate their ops."""

import difflib
import shlex
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from tbprof.errors import UserError
from tbprof.ops.graph import read_graph_file
from tbprof.ops.logdir import find_runs, has_xplane, read_run
from tbprof.ops.rows import Op, op_rows

_MAX_NAMES = 8
_HOW_TO_RECORD = """Record some for a few steps (tf is tensorflow.compat.v1):
    options, metadata = tf.RunOptions(trace_level=tf.RunOptions.FULL_TRACE), tf.RunMetadata()
    session.run(fetches, feed_dict, options=options, run_metadata=metadata)
    writer.add_run_metadata(metadata, f"step{step}", step)"""


class RunReport(NamedTuple):
    name: str
    tags: list[str]  # of the traced steps, in order
    ops: list[Op]


class OpsReport(NamedTuple):
    runs: list[RunReport]
    warnings: list[str]


def build_report(
    logdir: Path, run_names: Sequence[str] = (), tags: Sequence[str] = (), graph_file: Path | None = None
) -> OpsReport:
    warnings: list[str] = []
    other_graph = read_graph_file(graph_file) if graph_file else None
    files = find_runs(logdir, warnings)
    if not files:
        raise UserError("\n".join([*warnings, f"{logdir} has no event files, so no run metadata. {_remedy(logdir)}"]))
    run_names = [Path(name).as_posix() for name in run_names]
    _check_known("run", run_names, files)
    runs = [read_run(name, paths, warnings) for name, paths in files.items() if not run_names or name in run_names]
    if not any(run.traces for run in runs):
        where = f"run {', '.join(run_names)} of {logdir}" if run_names else logdir
        raise UserError("\n".join([*warnings, f"{where} has no run metadata with op times. {_remedy(logdir)}"]))
    _check_known("tag", tags, dict.fromkeys(trace.tag for run in runs for trace in run.traces))

    reports = []
    for run in runs:
        traces = [trace for trace in run.traces if not tags or trace.tag in tags]
        if not traces:
            if run.name in run_names:
                warnings.append(f"run {run.name} has no run metadata{' with that tag' if tags else ''}")
            continue
        graph = other_graph or run.graph
        ops, contradicted = op_rows(graph, traces)
        if not graph:
            warnings.append(f"run {run.name} has no graph, so only ops that ran are listed; --graph FILE gives one")
        elif not any(op.in_graph and op.cost.runs for op in ops):
            warnings.append(f"run {run.name}: no op that ran has the name of a node in the graph")
        if contradicted:
            warnings.append(
                f"run {run.name}: kept the graph's shapes where the run contradicts them: {_some(contradicted)}"
            )
        reports.append(RunReport(run.name, [trace.tag for trace in traces], ops))
    return OpsReport(reports, warnings)


def _remedy(logdir: Path) -> str:
    if not has_xplane(logdir):
        return _HOW_TO_RECORD
    return (
        "Its *.xplane.pb files are from the profiler of TensorFlow 2 or JAX, and xprof is the tool for those:\n"
        f"    pip install xprof\n    xprof --logdir {shlex.quote(str(logdir))}"
    )


def _check_known(kind: str, wanted: Sequence[str], known: Collection[str]) -> None:
    for name in wanted:
        if name not in known:
            closest_first = list(dict.fromkeys([*difflib.get_close_matches(name, known), *known]))
            choices = closest_first if len(known) > _MAX_NAMES else list(known)
            raise UserError(f"there is no {kind} {name!r}; the {kind}s are {_some(choices)}")


def _some(names: Sequence[str]) -> str:
    rest = f" and {len(names) - _MAX_NAMES:,} more" if len(names) > _MAX_NAMES else ""
    return ", ".join(names[:_MAX_NAMES]) + rest
