"""Each function has a row of its own, also where names or lines coincide, and where it is compiled."""

import pstats
import sys

import pytest
from support import COUNTING_MODES, profile_program

pytestmark = pytest.mark.every_python

PROGRAM = """
    import collections, ctypes, math, cmath
    from dataclasses import dataclass

    @dataclass
    class Cheap:
        n: int

    @dataclass
    class Dear:
        n: int
        def __post_init__(self): Cheap(1)

    seldom, often = (lambda: 0), (lambda: 1)
    sleep = ctypes.CDLL(None).usleep

    def repeat(count, function, *arguments):
        for _ in range(count):
            function(*arguments)

    def naps(): sleep(100_000)

    repeat(295, Cheap, 1); repeat(5, Dear, 1); repeat(7, seldom); repeat(100, often)
    repeat(11, math.acosh, 1); repeat(12, cmath.acosh, 1)
    repeat(13, bytearray.fromhex, ""); repeat(14, float.fromhex, "0")
    repeat(15, complex.__new__, complex); repeat(16, bytearray.__new__, bytearray)
    naps()
"""


@pytest.fixture(scope="module", params=COUNTING_MODES)
def run(request, tmp_path_factory):
    return profile_program(request.param, tmp_path_factory.mktemp("run"), PROGRAM)


def test_twins_have_a_row_each(run):
    callees = run.report("--callees=repeat").function("repeat")["callees"]
    assert {row["name"]: row["ncalls"] for row in callees} == {
        "Cheap.__init__": 295,
        "Dear.__init__": 5,
        "<lambda>": 7,
        "<lambda>#2": 100,
        "<built-in method math.acosh>": 11,
        "<built-in method cmath.acosh>": 12,
        "<built-in method bytearray.fromhex>": 13,
        "<built-in method float.fromhex>": 14,
        "<built-in method complex.__new__>": 15,
        "<built-in method bytearray.__new__>": 16,
    }


def test_pstats_keeps_the_twins_and_finds_no_recursion(run):
    stats = pstats.Stats(str(run.folder / "profile.pstats")).stats
    twins = [row[:2] for (path, _, name), row in stats.items() if name in ("Cheap.__init__", "Dear.__init__")]
    twins += [row[:2] for (path, _, name), row in stats.items() if path.endswith("app.py") and "<lambda>" in name]
    assert sorted(twins) == [(5, 5), (7, 7), (100, 100), (300, 300)]


@pytest.mark.skipif(sys.version_info < (3, 12), reason="earlier interpreters do not report such calls")
def test_a_call_into_compiled_code_has_a_row(run):
    report = run.report("--callees=naps")
    (callee,) = report.function("naps")["callees"]
    assert (callee["name"].rpartition(".")[2], callee["ncalls"]) == ("usleep>", 1)
    assert report["mode"] == "cpu" or callee["cumtime"] >= 0.099
