import math
import random

import pytest

from tbprof.compare.estimate import Pair, estimate, t_critical, typical_pair


@pytest.mark.parametrize(
    ("risk", "freedom", "tabulated"),
    [(0.05, 1, 12.706), (0.05, 2, 4.303), (0.05, 5, 2.571), (0.01, 10, 3.169), (0.001, 5, 6.869), (0.05, 120, 1.980)],
)
def test_critical_values_match_the_tables(risk, freedom, tabulated):
    assert round(t_critical(risk, freedom), 3) == tabulated


def test_an_interval_worked_out_on_paper():
    # Log ratios 0.1, 0.2 and 0.3: mean 0.2, standard error 0.1 / sqrt(3), t = 4.3027.
    found = estimate([Pair(base, base * math.exp(gap)) for base, gap in [(1, 0.1), (10, 0.2), (100, 0.3)]], 0.05)
    assert [round(math.log(value), 4) for value in (found.low, found.ratio, found.high)] == [-0.0484, 0.2, 0.4484]
    assert found.base == pytest.approx(10)


def test_a_regression_must_be_real_and_clearly_past_the_limit():
    def around(centre, spread):
        return estimate([Pair(1, math.exp(centre + sign * spread)) for sign in (-1, 1) * 3], 0.001)

    # The standard error is spread / sqrt(5); t is 6.869 for the interval and 2.015 for the one-sided bound.
    assert around(0.2, 0.05).is_clearly_above(1.16)  # 1.05 to 1.42, and at least 1.168
    assert not around(0.2, 0.05).is_clearly_above(1.17)
    assert not around(0.2, 0.07).is_clearly_above(1.1)  # at least 1.147, but 0.99 to 1.51


def test_drift_and_a_stall_leave_the_ratio_alone():
    pair = typical_pair([100, 200, 9000, 400, 100], [125, 250, 250, 500, 125])
    assert pair.head / pair.base == pytest.approx(1.25)


def test_intervals_miss_as_often_as_they_say():
    noise = random.Random(1)
    found = [estimate([Pair(1, 1.25 * noise.lognormvariate(0, 0.1)) for _ in range(6)], 0.05) for _ in range(2000)]
    assert 70 <= sum(not each.low <= 1.25 <= each.high for each in found) <= 130
