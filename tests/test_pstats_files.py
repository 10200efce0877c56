"""pstats files as other profilers write them."""

import gzip
import marshal
import pickle
import random
import subprocess
import sys

import pytest
from support import PYTHON, write_program

from tbprof.errors import UserError
from tbprof.recording.load import load

pytestmark = pytest.mark.every_python

# The script's code is saved in the file, so it has each kind of constant.
SCRIPT = """
    def work(depth):
        return work(depth - 1) if depth else sum(n for n in range(3))

    def constants(text="é"):
        return None, True, False, ..., 1j, 2.5, -(10**30), b"x", (1, (2,)), text in {"a", "b"}, text[1:2], lambda: 0

    for _ in range(3):
        work(9)
"""


@pytest.fixture(scope="module")
def from_profile_module(tmp_path_factory):
    folder = tmp_path_factory.mktemp("profile")
    write_program(folder, SCRIPT)
    subprocess.run([PYTHON, "-W", "ignore", "-m", "profile", "-o", "out.pstats", "app.py"], cwd=folder, check=True)
    return folder / "out.pstats"


def test_the_profile_modules_file(from_profile_module):
    profile = load(from_profile_module)
    [work] = [call for call in profile.calls if call.function.name == "work"]
    assert (work.function.file, work.cost.calls, work.cost.primitive) == ("app.py", 30, 3)
    callers = {edge.caller.name: edge.cost.calls for edge in profile.edges if edge.callee == work.function}
    assert callers == {"<module>": 3, "work": 27}
    assert [call.cost.calls for call in profile.calls if call.function.is_builtin and "sum" in call.function.name] == [
        3
    ]


def test_damage_to_the_code_in_it_is_never_a_crash(from_profile_module, tmp_path):
    choose, outcomes = random.Random(0), set()
    for _ in range(300):
        data = bytearray(from_profile_module.read_bytes())
        data[choose.randrange(len(data))] = choose.choice([*b"c(r{0Tl>", choose.randrange(256)])
        (tmp_path / "bad.pstats").write_bytes(data)
        try:
            outcomes.add(bool(load(tmp_path / "bad.pstats").calls))
        except UserError:
            outcomes.add(False)
    assert outcomes == {True, False}


def test_a_samplers_counts_are_samples_and_not_calls(tmp_path):
    main, work = ("app.py", 9, "main"), ("app.py", 3, "work")
    table = {main: (1, 5, 0.002, 0.01, {}), work: (4, 4, 0.008, 0.008, {main: 4, work: 12}), ("__sampled__",): True}
    (tmp_path / "out.pstats").write_bytes(marshal.dumps(table))
    profile = load(tmp_path / "out.pstats")
    assert (profile.sample_interval, profile.counts_calls) == (2_000_000, False)
    rows = [(cost.calls, cost.own["wall"], cost.total["wall"]) for cost in (call.cost for call in profile.calls)]
    assert rows == [(0, 2_000_000, 10_000_000), (0, 8_000_000, 8_000_000)]
    assert [(edge.cost.calls, edge.cost.total["wall"]) for edge in profile.edges] == [(0, 8_000_000)] * 2


@pytest.mark.skipif(sys.version_info < (3, 15), reason="the sampler came with Python 3.15")
def test_the_real_samplers_file(tmp_path):
    from profiling.sampling.pstats_collector import PstatsCollector

    frame = type("Frame", (), {"filename": "app.py", "location": 3, "funcname": "work"})
    collector = PstatsCollector(sample_interval_usec=1000)
    collector._process_frames([frame], weight=7)
    collector.export(str(tmp_path / "out.pstats"))
    [call] = load(tmp_path / "out.pstats").calls
    assert (call.function.name, call.cost.calls, call.cost.own["wall"]) == ("work", 0, 7_000_000)


def test_a_ystat_file_is_not_unpickled_and_its_hint_works(tmp_path, monkeypatch):
    record = "import yappi; work = lambda: 0; yappi.start(); work(); work(); yappi.get_func_stats().save('my.prof')"
    subprocess.run([PYTHON, "-c", record], cwd=tmp_path, check=True)
    monkeypatch.delattr(pickle, "load")
    monkeypatch.delattr(pickle, "loads")
    with pytest.raises(UserError, match="yappi's own ystat format") as raised:
        load(tmp_path / "my.prof")
    hint = str(raised.value).rpartition("that you trust: ")[2]
    subprocess.run([PYTHON, "-c", f"import yappi; {hint}"], cwd=tmp_path, check=True)
    assert [call.cost.calls for call in load(tmp_path / "out.pstats").calls if "lambda" in call.function.name] == [2]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_the_printed_table_is_told_from_the_file(tmp_path, encoding):
    (tmp_path / "out.prof").write_text("hello\n   ncalls  tottime  percall  cumtime  percall filename\n", encoding)
    with pytest.raises(UserError, match="the table that cProfile prints"):
        load(tmp_path / "out.prof")


def test_a_compressed_file_is_to_be_unpacked(tmp_path):
    (tmp_path / "out.prof").write_bytes(gzip.compress(b"any"))
    with pytest.raises(UserError, match="unpack it first"):
        load(tmp_path / "out.prof")
