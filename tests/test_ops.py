"""`tbprof ops`. data/graphlog was written by TensorFlow: three traced steps, with batches of 8, 8 and 5 rows."""

import json
import re
from pathlib import Path

import pytest
from click.testing import CliRunner

pytest.importorskip("tensorboard")

from tensorboard.summary.writer.record_writer import RecordWriter

from tbprof.cli.ops import ops
from tbprof.errors import UserError
from tbprof.ops.protos import Event, GraphDef, RunMetadata
from tbprof.ops.records import read_records

GRAPHLOG = Path(__file__).parent / "data" / "graphlog"
[EVENT_FILE] = GRAPHLOG.iterdir()
RECORDS = list(read_records(EVENT_FILE, []))
CPU = "/job:localhost/replica:0/task:0/device:CPU:0"


def run(*arguments, logdir=GRAPHLOG):
    return CliRunner().invoke(ops, ["--logdir", str(logdir), *map(str, arguments)], catch_exceptions=False).output


def report(*arguments, logdir=GRAPHLOG):
    # Warnings follow the JSON, on stderr.
    return json.JSONDecoder().raw_decode(run("--json", *arguments, logdir=logdir))[0]


def by_name(result):
    [only] = result["runs"]
    return {op["name"]: op for op in only["ops"]}


def cells(text):
    return {row[0]: row[1:] for row in (re.split(r"  +", line) for line in text.splitlines())}


def shapes(op):
    return [(output["source"], output["shape"], output["observed"]) for output in op["outputs"]]


def logged_graph():
    return GraphDef.FromString(Event.FromString(RECORDS[1].data).graph_def)


def write_events(folder, *events):
    folder.mkdir(exist_ok=True)
    with (folder / "events.out.tfevents.1").open("wb") as file:
        for event in events:
            RecordWriter(file).write(event.SerializeToString())


def traced(lanes):
    """Run metadata from {device: [(node, microseconds, output shape)]}."""

    def stats(name, micros, shape):
        output = {"tensor_description": {"shape": {"dim": [{"size": size} for size in shape]}}}
        return {"node_name": name, "all_end_rel_micros": micros, "output": [output]}

    devices = [{"device": device, "node_stats": [stats(*node) for node in nodes]} for device, nodes in lanes.items()]
    return RunMetadata(step_stats={"dev_stats": devices}).SerializeToString()


def step(lanes):
    return Event(tagged_run_metadata={"tag": "step", "run_metadata": traced(lanes)})


def test_times_and_shapes_of_a_real_logdir():
    result = report()
    rows = by_name(result)
    assert result["warnings"] == []
    assert sum(op["in_graph"] for op in rows.values()) == 20
    micros = {name: [round(time * 1e6) for time in rows[name]["times"]] for name in ("y", "dense/relu", "flat", "uniq")}
    assert micros == {"y": [157179, 57, 77], "dense/relu": [156610, 121, 67], "flat": [16, 11, 9], "uniq": [36, 23, 18]}
    y = rows["y"]
    assert (y["device"], y["runs"], y["first"], y["median"], y["output_bytes"]) == (CPU, 3, 0.157179, 0.000067, 16)
    assert shapes(y) == [("observed", [2, 2], [[2, 2]])]
    assert shapes(rows["dense/relu"]) == [("observed", [None, 3], [[8, 3], [5, 3]])]
    assert shapes(rows["uniq"]) == [("observed", [3], [[3]]), ("observed", [None], [[24], [15]])]
    assert shapes(rows["bias"]) == [("static", [3], [])]
    assert shapes(rows["dense/mm"]) == shapes(rows["dense/add"]) == [("unknown", [None, 3], [])]
    assert shapes(rows["a"]) == shapes(rows["b"]) == shapes(rows["never_run"]) == [("unknown", None, [])]
    assert shapes(rows["w/Assign"]) == []


def test_the_table():
    rows = cells(run())
    assert list(rows)[:4] == ["run .: 3 traced steps, step000 to step002", "op", "dense/relu", "y"]
    assert rows["dense/relu"] == [
        *("Relu (ran as _FusedMatMul)", "CPU:0", "3", "156,610", "94.0", "60..96"),
        "[8,3] / [5,3] observed, varies",
    ]
    assert rows["never_run"] == ["Square", "-", "0", "-", "-", "-", "? unknown"]
    assert rows["_arg_a_0_0 *"][-1] == "[2,2] observed"


def test_groups():
    # dense/relu took 156610, 121 and 67, and dense/mm/ReadVariableOp 11, 19 and 23.
    assert cells(run("--by", "scope"))["dense"] == ["4", "6", "156,621", "115.0", "108..144"]
    groups = {group["type"]: group for group in report("--by", "type")["runs"][0]["groups"]}
    assert (groups["Const"]["ops"], groups["Const"]["runs"], groups["Const"]["first"]) == (4, 9, 0.00004)


def test_a_tag_picks_one_step():
    flat = by_name(report("--tag", "step002"))["flat"]
    assert (flat["runs"], flat["first"], flat["median"]) == (1, 0.000009, None)
    assert shapes(flat) == [("observed", [15], [[15]])]
    with pytest.raises(UserError, match="no tag 'step9'; the tags are step000, step001, step002"):
        run("--tag", "step9")


def test_runs_are_kept_apart(tmp_path):
    write_events(tmp_path / "train", step({CPU: [("n", 5, [])]}))
    write_events(tmp_path / "test", step({CPU: [("n", 7, [])]}))
    (tmp_path / "train" / "loop").symlink_to(tmp_path)
    assert [each["run"] for each in report(logdir=tmp_path)["runs"]] == ["test", "train"]
    assert by_name(report("--run", "train/", logdir=tmp_path))["n"]["times"] == [0.000005]
    with pytest.raises(UserError, match="no run 'eval'; the runs are test, train"):
        run("--run", "eval", logdir=tmp_path)


@pytest.mark.parametrize("encoding", ["binary", "utf-8", "utf-8-sig", "utf-16"])
def test_another_copy_of_the_graph_is_filled_by_name(tmp_path, encoding):
    graph = logged_graph()
    nodes = {node.name: node for node in graph.node}
    nodes["y"].name = "renamed"
    nodes["dense/relu"].attr["_output_shapes"].list.shape[0].dim[1].size = 7
    nodes["flat"].attr["_output_shapes"].list.shape.add(unknown_rank=True)
    path = tmp_path / "graph"
    path.write_bytes(
        graph.SerializeToString() if encoding == "binary" else str(graph).replace("\n", "\r\n").encode(encoding)
    )
    result = report("--graph", path)
    rows = by_name(result)
    assert shapes(rows["uniq"])[0] == ("observed", [3], [[3]])
    assert shapes(rows["renamed"]) == [("unknown", None, [])]
    assert shapes(rows["dense/relu"]) == [("unknown", [None, 7], [])]
    assert shapes(rows["flat"]) == [("unknown", [None], []), ("unknown", None, [])]
    assert result["warnings"] == ["run .: kept the graph's shapes where the run contradicts them: dense/relu"]


def test_a_graph_saved_without_shapes(tmp_path):
    graph = logged_graph()
    for node in graph.node:
        node.attr.pop("_output_shapes", None)
    (tmp_path / "graph.pb").write_bytes(graph.SerializeToString())
    rows = by_name(report("--graph", tmp_path / "graph.pb"))
    assert shapes(rows["bias"]) == [("static", [3], [])]
    assert shapes(rows["x"]) == [("unknown", [None, 4], [])]
    assert shapes(rows["loss"]) == [("observed", [], [[]])]
    assert shapes(rows["dense/mm"]) == [("unknown", None, [])]


BAD_GRAPHS = {
    "it has no nodes": b"",
    "is not a text GraphDef: line 2": b'node {\n name: 3 op: "Const" }',
    "nested too deeply": b"node { attr { value { func { " + b"attr { value { func { " * 20_000,
    "is not a binary GraphDef, or is cut short": logged_graph().SerializeToString()[:100],
}


@pytest.mark.parametrize("message", BAD_GRAPHS)
def test_a_bad_graph_file(tmp_path, message):
    (tmp_path / "graph").write_bytes(BAD_GRAPHS[message])
    with pytest.raises(UserError, match=message):
        run("--graph", tmp_path / "graph")


@pytest.mark.parametrize("kept", [5, 500])
def test_a_truncated_file_is_read_up_to_the_cut(tmp_path, kept):
    (tmp_path / EVENT_FILE.name).write_bytes(EVENT_FILE.read_bytes()[: RECORDS[-1].offset + kept])
    assert by_name(report(logdir=tmp_path))["flat"]["times"] == [0.000016, 0.000011]
    assert f"is truncated: read up to the cut, {RECORDS[-1].offset:,} of its" in run(logdir=tmp_path)


def test_a_damaged_step_is_left_out(tmp_path):
    data = bytearray(EVENT_FILE.read_bytes())
    data[data.index(b"dense/relu", RECORDS[-2].offset)] = ord("x")
    (tmp_path / EVENT_FILE.name).write_bytes(data)
    result = report(logdir=tmp_path)
    assert result["runs"][0]["tags"] == ["step000", "step002"]
    assert f"skipped a damaged record at byte {RECORDS[-2].offset:,}" in result["warnings"][0]


def test_a_logdir_without_metadata_says_how_to_record_some(tmp_path):
    with pytest.raises(UserError, match="there is no folder"):
        run(logdir=tmp_path / "missing")
    with pytest.raises(UserError, match=r"(?s)no event files.*FULL_TRACE"):
        run(logdir=tmp_path)
    write_events(tmp_path, Event(graph_def=logged_graph().SerializeToString()))
    with pytest.raises(UserError, match=r"(?s)no run metadata.*add_run_metadata"):
        run(logdir=tmp_path)


def test_a_logdir_of_xplanes_is_sent_to_xprof(tmp_path):
    capture = tmp_path / "train/plugins/profile/2026_01_01"
    capture.mkdir(parents=True)
    (capture / "host.xplane.pb").touch()
    with pytest.raises(UserError, match=r"(?s)no event files.*xprof --logdir"):
        run(logdir=tmp_path)
    # The profiler also leaves an empty event file, so that TensorBoard lists the run.
    (tmp_path / "train/events.out.tfevents.1.host.profile-empty").touch()
    with pytest.raises(UserError, match=r"(?s)no run metadata.*xprof --logdir") as raised:
        run(logdir=tmp_path)
    assert "FULL_TRACE" not in str(raised.value)


def test_an_op_in_a_loop_is_totalled_for_each_step(tmp_path):
    write_events(tmp_path, step({CPU: [("body\x1b", 2, [size, 3]) for size in range(1, 6)]}))
    assert cells(run(logdir=tmp_path))["body\\x1b *"][2:] == ["5", "10", "-", "0", "[1..5,3] observed, varies"]


def test_a_gpu_kernel_counts_once(tmp_path):
    kernel = [("mm:MatMul", 40, [2])]
    write_events(tmp_path, step({"/device:GPU:0/stream:all": kernel, "/device:GPU:0/stream:7": kernel}))
    [op] = report(logdir=tmp_path)["runs"][0]["ops"]
    assert (op["name"], op["type"], op["times"]) == ("mm", "MatMul", [0.00004])


def test_run_metadata_written_as_summaries(tmp_path):
    def summary(micros, **metadata):
        tensor = {"string_val": [traced({CPU: [("n", micros, [])]})]}
        return Event(summary={"value": [{"tag": "trace", "tensor": tensor, **metadata}]})

    write_events(tmp_path, summary(9, metadata={"plugin_data": {"plugin_name": "graph_run_metadata"}}), summary(4))
    assert by_name(report(logdir=tmp_path))["n"]["times"] == [0.000009, 0.000004]
