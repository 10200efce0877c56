"""The cost of tracing: measured at the processor's mean pace, and subtracted from the report."""

import json
from types import SimpleNamespace

import pytest
from support import profile_program
from tbprof.agent.engines.tracer.cost import TracerCost

pytestmark = pytest.mark.every_python

TINY_CALLS = """
    def leaf(): pass
    def loop():
        for _ in range(40_000): leaf()
        for _ in range(30_000): callable(leaf)
    loop()
"""


def test_the_last_cost_is_subtracted_from_each_callee_and_its_caller(tmp_path):
    run = profile_program("both", tmp_path, TINY_CALLS)
    (path,) = [path for path in run.recording.glob("*.jsonl") if '"calibration"' in path.read_text()]

    def own_nanoseconds(python, builtin):
        with path.open("a") as file:
            print(json.dumps({"type": "calibration", "python": python, "builtin": builtin}), file=file)
        report = run.report("--clock=cpu")
        return [round(report.function(name)["tottime"] * 1e9) for name in ("leaf", "loop")]

    leaf, loop = own_nanoseconds([0, 0], [0, 0])
    assert own_nanoseconds([1, 0], [0, 2]) == [leaf - 40_000, loop - 1 - 60_000]
    assert own_nanoseconds([0, 3], [5, 0]) == [leaf, loop - 120_000]
    assert own_nanoseconds([1e6, 0], [0, 0]) == [0, max(loop - 10**6, 0)]


def test_the_pace_is_sampled_as_calls_are_made(tmp_path):
    source = """
        import sys
        samples = sys._tbprof._engine._tracer.pace_samples
        def leaf(): pass
        before = samples()[1]
        for _ in range(5 * 16_384 - 1): leaf()
        print("samples", samples()[1] - before)
    """
    assert "samples 5\n" in profile_program("both", tmp_path, source).stdout


def test_the_cost_follows_the_mean_pace_and_not_that_of_start_up():
    slow_loop = [(0, 1, 1, 3 * 10**15, 0, 0), (1, 500, 500, 10**15, 0, 0)]  # so that untraced time is as nothing
    tracer = SimpleNamespace(pace_now=lambda: 100, pace_samples=lambda: (0, 0), checkpoint=lambda _: ([], slow_loop))
    cost = TracerCost(tracer)
    cost.measure()
    assert cost.per_call()["python"] == pytest.approx((2e12, 6e12))
    tracer.pace_samples = lambda: (700, 3)
    assert cost.per_call()["python"] == pytest.approx((4e12, 12e12))
