"""The size budget of the pprof export, read back with protobuf's own decoder."""

import gzip
import random
from collections import Counter
from datetime import datetime

import pytest
from long_runs import SECOND, LongRun
from profiles import MS, shop, traced
from support import ROOT, refusal, tbprof

from tbprof.analysis.profile_analysis import Analysis
from tbprof.commands.export import pprof
from tbprof.errors import UserError
from tbprof.render.pprof import Budget

empty_pb2 = pytest.importorskip("google.protobuf.empty_pb2")
unknown_fields = pytest.importorskip("google.protobuf.unknown_fields")


def fields(message, number):
    found = unknown_fields.UnknownFieldSet(empty_pb2.Empty.FromString(message))
    return [field.data for field in found if field.field_number == number]


def unpacked(data):
    """Borrows two well-known messages: field 1 is bytes in one, and packed integers in the other."""
    from google.protobuf.descriptor_pb2 import SourceCodeInfo
    from google.protobuf.wrappers_pb2 import BytesValue

    return list(SourceCodeInfo.Location.FromString(BytesValue(value=data).SerializeToString()).path)


def read(content):
    """Rows of the stack, the labels and the values, and the comments."""
    message = gzip.decompress(content)
    strings = [text.decode() for text in fields(message, 6)]
    names = {fields(function, 1)[0]: strings[fields(function, 2)[0]] for function in fields(message, 5)}
    rows = [
        (
            ";".join(names[number] for number in reversed(unpacked(fields(sample, 1)[0]))),
            tuple(strings[fields(label, 2)[0]] for label in fields(sample, 3)),
            unpacked(fields(sample, 2)[0]),
        )
        for sample in fields(message, 2)
    ]
    return rows, [strings[number] for number in fields(message, 13)]


def totals(rows):
    found = Counter()
    for _, labels, values in rows:
        found.update({(labels, column): value for column, value in enumerate(values)})
    return found


def test_the_cheapest_stacks_go_below_their_callers_and_the_file_says_so():
    small = [("GET /", f"view;hot;small{number}", 2, 1, 0) for number in range(10)]
    content, [remark] = pprof(
        Analysis(traced([("GET /", "view", 1, 10, 0), ("GET /", "view;hot", 1, 80, 0), *small])), Budget(3)
    )
    rows, comments = read(content)
    assert [(stack, values[0], values[-1]) for stack, _, values in rows] == [
        ("view", 1, 10 * MS),
        ("view;hot", 1, 80 * MS),
        ("view;hot;(smaller calls)", 20, 10 * MS),
    ]
    assert "the cheapest 10 of 12 stacks, with 10.0% of the wall time, were folded" in remark
    assert remark in comments


@pytest.mark.parametrize("budget", [Budget(200, 0), Budget(0, 5000), Budget(4, 0)])
def test_any_budget_is_met_with_every_total_under_every_label(budget):
    choose = random.Random(0)
    stacks = {
        (choose.choice(["", "GET /a", "GET /b"]), ";".join(choose.choices("abcdef", k=choose.randint(1, 6))))
        for _ in range(500)
    }
    analysis = Analysis(traced([(*stack, 1, choose.random(), choose.random()) for stack in sorted(stacks)]))
    whole, remarks = pprof(analysis, Budget(0, 0))
    assert (len(read(whole)[0]), remarks) == (len(stacks), ())
    content = pprof(analysis, budget).content
    rows, _ = read(content)
    assert totals(rows) == totals(read(whole)[0])
    used = len(rows) / budget.stacks if budget.stacks else len(gzip.decompress(content)) / budget.size
    assert 0.7 < used <= 1


def test_a_budget_too_small_for_the_labels_is_refused():
    with pytest.raises(UserError, match="too small for even one stack under each of the 3 sets of labels"):
        pprof(Analysis(shop()), Budget(2))


def test_the_command_takes_the_budget(tmp_path):
    recording = ROOT / "tests/data/format-1/both"
    done = tbprof("export", recording, "--format=pprof", "--max-stacks=12", "-o", "out.pb.gz", cwd=tmp_path)
    assert "were folded into their callers" in done.stderr
    assert len(read((tmp_path / "out.pb.gz").read_bytes())[0]) <= 12
    assert "are for --format pprof" in refusal("export", "--format=folded", "--max-bytes=9", "-o", "-", cwd=tmp_path)


def test_a_window_has_its_own_time_and_its_labels(tmp_path):
    run = LongRun(tmp_path, began="2026-01-05T14:00:00+01:00")
    for name in ("cart", "search", "cart"):
        run.serve(name, 60)
    run.end()
    tbprof("export", "--format=pprof", "--since=14:01", "--until=14:02", "-o", "out.pb.gz", cwd=tmp_path)
    content = (tmp_path / "out.pb.gz").read_bytes()
    time = sum(run.latencies["search"])
    assert read(content)[0] == [("serve;search", ("GET /search", "main", "100", "requests"), [30, time, time])]
    start = datetime.fromisoformat("2026-01-05T14:01:00+01:00").timestamp()
    assert [fields(gzip.decompress(content), number) for number in (9, 10)] == [[start * SECOND], [60 * SECOND]]
