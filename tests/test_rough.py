"""Which figures count as rough, and when the first screen says so."""

import pytest
from profiles import MS, function

from tbprof.analysis.profile_analysis import Analysis
from tbprof.model import MAIN, TRACING, Amounts, Call, Cost, Label, Profile


def cost(own, total=None):
    """Each is milliseconds of work and of tracing."""
    own, total = (Amounts({"wall": work * MS, TRACING: tracing * MS}) for work, tracing in (own, total or own))
    return Cost(1, 1, 0, own, total)


@pytest.mark.parametrize(
    ("own", "total", "rough"),
    [
        pytest.param((10, 11), (100, 11), True, id="its own time"),
        pytest.param((10, 0), (20, 21), True, id="its total"),
        pytest.param((10, 10), (20, 20), False, id="half"),
        pytest.param((0, 1), (0, 1), False, id="too few samples to tell"),
    ],
)
def test_a_figure_is_rough_if_tracing_was_most_of_it(own, total, rough):
    assert (cost(own, total).is_rough("wall"), cost(own, total).is_rough("gil")) == (rough, False)


@pytest.mark.parametrize(
    ("small", "warned"),
    [
        pytest.param((100, 500), True, id="nearly all tracing"),
        pytest.param((100, 150), False, id="ordinary code"),
        pytest.param((20, 100), False, id="too little to change a ranking"),
    ],
)
def test_the_first_screen_warns_where_rough_times_could_change_the_ranking(small, warned):
    label = Label(7, "main", MAIN)
    calls = [Call(label, function("small"), cost(small)), Call(label, function("loop"), cost((100, 0)))]
    caveats = Analysis(Profile("wall", ("wall",), calls=calls, corrected=True)).caveats
    texts = [caveat.text for caveat in caveats if caveat.vital]
    assert [("`tbprof sample`" in text, text.endswith("in app.small.")) for text in texts] == [(True, True)] * warned
