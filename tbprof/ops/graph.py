"""What a graph says about its nodes before anything runs."""

import codecs
import re
from pathlib import Path
from typing import Any, NamedTuple

from tbprof.errors import UserError
from tbprof.ops.protos import DecodeError, GraphDef, text_format
from tbprof.ops.shapes import Shape, shape_from_proto

MAX_BINARY_BYTES = 2_000_000_000  # about the most that a protocol buffer can hold
MAX_TEXT_BYTES = 100_000_000  # the text parser is pure Python, at a few megabytes a second

_CONTROL_BYTES = re.compile(rb"[\x00-\x08\x0e-\x19]")


class Node(NamedTuple):
    type: str
    device: str
    shapes: list[Shape] | None  # one for each output, or None if the graph does not say how many there are


Graph = dict[str, Node]


def graph_from_proto(graph_def: Any) -> Graph:
    has_shapes = 2 * sum("_output_shapes" in node.attr for node in graph_def.node) > len(graph_def.node)
    return {node.name: Node(node.op, node.device, _static_shapes(node, has_shapes)) for node in graph_def.node}


def _static_shapes(node: Any, graph_has_shapes: bool) -> list[Shape] | None:
    if "_output_shapes" in node.attr:
        return [shape_from_proto(shape) for shape in node.attr["_output_shapes"].list.shape]
    # A graph saved without add_shapes=True still declares these.
    if node.op == "Const" and "value" in node.attr:
        return [shape_from_proto(node.attr["value"].tensor.tensor_shape)]
    if node.op in ("Placeholder", "PlaceholderWithDefault", "VariableV2") and "shape" in node.attr:
        return [shape_from_proto(node.attr["shape"].shape)]
    # With add_shapes=True, the attribute is left off only where there are no outputs.
    return [] if graph_has_shapes else None


def read_graph_file(path: Path) -> Graph:
    """Read a GraphDef, binary or text, whatever its file is called."""
    try:
        if path.stat().st_size > MAX_BINARY_BYTES:
            raise UserError(f"{path} is larger than the limit of {MAX_BINARY_BYTES // 10**9} GB for a graph")
        with path.open("rb") as file:
            data = file.read() if path.is_file() else file.read(MAX_TEXT_BYTES + 1)
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from error

    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    # A binary graph always has control bytes: 0x12 comes before each node's op.
    if not is_utf16 and _CONTROL_BYTES.search(data):
        graph_def = _parse_binary(path, data)
    else:
        graph_def = _parse_text(path, data, "utf-16" if is_utf16 else "utf-8")
    if not graph_def.node or not all(node.name and node.op for node in graph_def.node):
        raise UserError(
            f"{path} is not a GraphDef: it has no nodes, or a node without a name or an op. "
            "Write one with tf.io.write_graph(graph, folder, name)."
        )
    return graph_from_proto(graph_def)


def _parse_binary(path: Path, data: bytes) -> Any:
    try:
        return GraphDef.FromString(data)
    except DecodeError as error:
        raise UserError(f"{path} is not a binary GraphDef, or is cut short") from error


def _parse_text(path: Path, data: bytes, encoding: str) -> Any:
    if len(data) > MAX_TEXT_BYTES:
        raise UserError(
            f"{path} is larger than the limit of {MAX_TEXT_BYTES // 10**6} MB for a text graph; "
            "save it with as_text=False"
        )
    text = re.sub(r"\r\n?", "\n", data.decode(encoding, "replace")).lstrip("\ufeff").rstrip("\x1a")
    try:
        # A newer TensorFlow writes fields that TensorBoard's protos do not know yet.
        return text_format.Parse(text, GraphDef(), allow_unknown_field=True)
    except text_format.ParseError as error:
        place = f"line {error.GetLine()}: " if error.GetLine() else ""
        reason = re.sub(r"^\d+:\d+ : ", "", str(error))[:200]
        raise UserError(f"{path} is not a text GraphDef: {place}{reason}") from error
    except RecursionError as error:
        raise UserError(f"{path} is not a text GraphDef: it is nested too deeply") from error
