"""The demo's logs: the sample logs, and data for every other dashboard that can be written without TensorFlow."""

import io
import math
import random
import struct
import wave
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tbprof.traffic.sample_logs import LAYERS, RUNS, write_events, write_sample_logs

_EVALUATIONS = 10
_THRESHOLDS = 51
_AUDIO_RATE = 8000
_GRID = 12
_EMBEDDED_POINTS = 200
_EMBEDDED_DIMENSIONS = 8


def write_demo_logs(logdir: Path, *, steps: int = 4000) -> None:
    """Write enough steps for loading to outlast start-up, so that the first requests compete with it."""
    write_sample_logs(logdir, steps=steps)
    for run in RUNS:
        write_events(logdir / run, "extras", _events(run, steps))
    for trial in sorted({run.partition("/")[0] for run in RUNS}):
        write_events(logdir / trial, "hparams", [{"summary": _hparams(trial)}])
    write_events(logdir, "layout", [{"summary": _custom_layout()}])
    _write_embedding(logdir)


def _events(run: str, steps: int) -> Iterator[dict[str, Any]]:
    from tensorboard.plugins.text.summary_v2 import text_pb

    if run.endswith("train"):
        yield {"graph_def": _graph()}
    for step in range(0, steps, math.ceil(steps / _EVALUATIONS)):
        skill = (step + 1) / steps
        rows = "".join(f"| {digit} | {skill ** (1 + digit / 10):.2f} |\n" for digit in range(10))
        report = text_pb("report", f"## {run}, step {step}\n\n| digit | recall |\n|---|---|\n{rows}")
        for summary in (report, _pr_curve(skill), _tone(skill), *_loss_surface(skill)):
            yield {"step": step, "summary": summary}


def _summary(tag: str, metadata: Any, values: object, dtype: str) -> dict[str, Any]:
    from tensorboard.util.tensor_util import make_tensor_proto

    return {"value": [{"tag": tag, "metadata": metadata, "tensor": make_tensor_proto(values, dtype)}]}


def _pr_curve(skill: float) -> dict[str, Any]:
    from tensorboard.plugins.pr_curve import metadata

    columns = []
    for step in range(_THRESHOLDS):
        threshold = step / _THRESHOLDS
        hits, alarms = (
            math.ceil(100 * (1 - threshold ** (1 + 8 * skill))),
            round(900 * (1 - threshold) ** (1 + 8 * skill)),
        )
        columns.append((hits, alarms, 900 - alarms, 100 - hits, hits / (hits + alarms), hits / 100))
    about = metadata.create_summary_metadata("is_seven", "", _THRESHOLDS)
    return _summary("is_seven", about, [list(row) for row in zip(*columns, strict=True)], "float32")


def _tone(skill: float) -> dict[str, Any]:
    from tensorboard.plugins.audio import metadata

    turn = 2 * math.pi * 220 * (1 + skill) / _AUDIO_RATE
    samples = [round(8000 * math.sin(turn * index)) for index in range(_AUDIO_RATE // 4)]
    file = io.BytesIO()
    with wave.open(file, "wb") as sound:
        sound.setparams((1, 2, _AUDIO_RATE, len(samples), "NONE", ""))
        sound.writeframes(struct.pack(f"={len(samples)}h", *samples))
    about = metadata.create_summary_metadata("tone", "", metadata.Encoding.Value("WAV"))
    return _summary("tone", about, [[file.getvalue(), b""]], "string")


def _loss_surface(skill: float) -> Iterator[dict[str, Any]]:
    from tensorboard.plugins.mesh import metadata
    from tensorboard.plugins.mesh.plugin_data_pb2 import MeshPluginData

    sides = [2 * index / (_GRID - 1) - 1 for index in range(_GRID)]
    vertices = [[x, y, skill * (x * x + y * y)] for x in sides for y in sides]
    corners = [row * _GRID + column for row in range(_GRID - 1) for column in range(_GRID - 1)]
    faces = [[corner + 1, corner + _GRID, corner + far] for corner in corners for far in (0, _GRID + 1)]
    parts: dict[int, tuple[list[Any], str]] = {
        MeshPluginData.VERTEX: (vertices, "float32"),
        MeshPluginData.FACE: (faces, "int32"),
    }
    components = metadata.get_components_bitmask(parts)
    for kind, (rows, dtype) in parts.items():
        about = metadata.create_summary_metadata("loss_surface", None, kind, components, [1, len(rows), 3], None, "{}")
        yield _summary(metadata.get_instance_name("loss_surface", kind), about, [rows], dtype)


def _graph() -> bytes:
    from tensorboard.compat.proto.graph_pb2 import GraphDef

    nodes: list[dict[str, Any]] = [{"name": "input", "op": "Placeholder"}]
    for layer in LAYERS:
        nodes += [
            {"name": f"{layer}/weights", "op": "VariableV2"},
            {"name": f"{layer}/MatMul", "op": "MatMul", "input": [nodes[-1]["name"], f"{layer}/weights"]},
            {"name": f"{layer}/Relu", "op": "Relu", "input": [f"{layer}/MatMul"]},
        ]
    return bytes(GraphDef(node=nodes).SerializeToString())


def _hparams(trial: str) -> Any:
    from tensorboard.plugins.hparams.summary_v2 import hparams_pb

    return hparams_pb({"learning_rate": float(trial.removeprefix("lr_"))}, trial, start_time_secs=0)


def _custom_layout() -> dict[str, Any]:
    from tensorboard.plugins.custom_scalar import layout_pb2, metadata

    chart = {"title": "spread of the weights", "multiline": {"tag": [r"layer\d/weights/stddev"]}}
    layout = layout_pb2.Layout(category=[{"title": "layers", "chart": [chart]}])
    about = metadata.create_summary_metadata()
    return _summary(metadata.CONFIG_SUMMARY_TAG, about, layout.SerializeToString(), "string")


def _write_embedding(logdir: Path) -> None:
    """As text files, which is how PyTorch writes one."""
    noise = random.Random(0)
    centres = [[noise.uniform(-3, 3) for _ in range(_EMBEDDED_DIMENSIONS)] for _ in range(10)]
    digits = [index % 10 for index in range(_EMBEDDED_POINTS)]
    points = ["\t".join(f"{mean + noise.uniform(-1, 1):.3f}" for mean in centres[digit]) for digit in digits]
    (logdir / "points.tsv").write_text("".join(f"{point}\n" for point in points))
    (logdir / "digits.tsv").write_text("".join(f"{digit}\n" for digit in digits))
    config = 'embeddings { tensor_name: "digits" tensor_path: "points.tsv" metadata_path: "digits.tsv" }\n'
    (logdir / "projector_config.pbtxt").write_text(config)
