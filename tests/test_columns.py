"""The passes over a large recording, against plain Python, and the sample that stands for a very large tree."""

import json
import random
from array import array
from collections import Counter

import pytest
from profiles import MS, function, traced

from tbprof.analysis import fewer_stacks
from tbprof.analysis.profile_analysis import Analysis
from tbprof.analysis.select import Selection
from tbprof.model import Amounts, KeptUnit, Stall, columns
from tbprof.recording import packed

pytestmark = pytest.mark.every_python
SEEDS = range(20)


def random_tree(seed):
    chance = random.Random(seed)
    length = chance.randrange(60)
    parents = [chance.randrange(max(node - 4, -1), node) for node in range(length)]
    return parents, *([chance.randrange(most) for _ in parents] for most in (3, 2))


def callers(parents, node):
    while (node := parents[node]) >= 0:
        yield node


@pytest.mark.parametrize("seed", SEEDS)
def test_recursion_is_found_among_a_nodes_callers(seed):
    parents, functions, labels = random_tree(seed)
    called_from = [functions[parent] if parent >= 0 else -1 for parent in parents]
    running, edge_running = columns.recursion(parents, functions, labels, 3)
    for node in range(len(parents)):
        same = [above for above in callers(parents, node) if functions[above] == functions[node]]
        assert running[node] == (1 + (labels[same[0]] != labels[node]) if same else 0)
        assert edge_running[node] == any(called_from[above] == called_from[node] for above in same)


@pytest.mark.parametrize("seed", SEEDS)
def test_nodes_with_the_same_stack_are_one_group(seed):
    parents, functions, labels = random_tree(seed)
    functions = [number - 1 for number in functions]
    stacks = [
        tuple((functions[n], labels[n]) for n in (node, *callers(parents, node)) if functions[n] >= 0)
        for node in range(len(parents))
    ]
    distinct = [stack for stack in dict.fromkeys(stacks) if stack]
    groups, firsts = columns.equal_nodes(parents, functions, labels)
    assert list(groups) == [distinct.index(stack) if stack else -1 for stack in stacks]
    assert list(firsts) == list(map(stacks.index, distinct))


@pytest.mark.parametrize(
    ("error", "work", "arguments"),
    [
        (IndexError, columns.take, ([1], [1])),
        (IndexError, columns.take, ([1], [-2])),
        (IndexError, columns.summed, ([1], [1], 1)),
        (IndexError, columns.with_descendants, ([1, 1], [-1, 1])),
        (IndexError, columns.equal_nodes, ([0], [0])),
        (IndexError, columns.recursion, ([-1], [1], [0], 1)),
        (IndexError, columns.sampled, ([1], [1], [2])),
        (ValueError, columns.summed, ([2**62] * 2, [0, 0], 1)),
        (ValueError, columns.summed, ([1], [0, 0], 1)),
        (ValueError, columns.equal_rows, ([1], [0, 0])),
        (TypeError, columns.nonzero, (array("b", [1]),)),
    ],
)
def test_bad_columns_are_refused(error, work, arguments):
    with pytest.raises(error):
        work(*arguments)


def unpacked(record):
    def rows(value):
        pairs = zip(value.kinds, value.columns, strict=True)
        cells = [[value.texts[cell] for cell in each] if kind == "s" else each for kind, each in pairs]
        return list(map(list, zip(*cells, strict=True)))

    return {name: rows(value) if isinstance(value, columns.PackedRows) else value for name, value in record.items()}


LINE = b'{"type":"stacks","nodes":[[-1,0,7,"main"],[0,12,7,"pool"]],"costs":[[0,-5,123456789012345678]],"time":3}'


def test_rows_of_stacks_are_read_into_columns():
    record = packed.loads(LINE)
    assert (record["nodes"].kinds, record["costs"].kinds) == ("inns", "nin")
    assert unpacked(record) == json.loads(LINE)
    inner = b'{"type":"stacks","other":{"a":1,"costs":[[1]]},"costs":[]}'
    assert packed.loads(inner) == json.loads(inner)


def test_a_damaged_line_is_read_as_json_would_or_refused_as_json_would():
    chance = random.Random(0)
    for _ in range(5_000):
        line = bytearray(LINE)
        for _ in range(chance.randint(1, 2)):
            place = chance.randrange(17, len(line))
            line[place : place + chance.randrange(3)] = chance.choice([b"", *map(str.encode, '[],"\\-0.9 é\0')])
        line = bytes(line[: chance.choice([None, None, place])])
        try:
            expected = json.loads(line)
        except ValueError:
            with pytest.raises(ValueError):
                packed.loads(line)
        else:
            assert unpacked(packed.loads(line)) == expected


@pytest.fixture
def large(monkeypatch):
    """`copy` takes 2 s in 2,000 small stacks. The other route has a thousandth of the time."""
    monkeypatch.setattr(fewer_stacks, "MOST_STACKS", 1_000)
    monkeypatch.setattr(fewer_stacks, "_SAMPLES", 200)
    stacks = [("GET /big", [function("view"), function("wait")], 1, 0, 500)]
    for number in range(2_000):
        step = [function("view"), function("step", number)]
        stacks += [("GET /big", step, 1, 0.5, 0), ("GET /big", [*step, function("copy")], 1, 0.5 + number % 7 / 6, 0)]
    stacks += [("GET /small", f"view;part{number}", 1, 0.1, 0) for number in range(30)]
    return traced(stacks, {"GET /big": [3500], "GET /small": [3]})


def own_times(profile, key):
    times = Counter()
    for node in profile.paths:
        times[key(node)] += node.own["wall"]
    return times


def test_a_very_large_tree_is_sampled_and_the_function_table_stays_exact(large):
    analysis = Analysis(large)
    assert len(analysis.profile.paths) < 500
    assert not analysis.profile.stacks
    by_function = own_times(analysis.profile, lambda node: node.function.name)
    assert by_function["wait"] == 500 * MS
    assert by_function["copy"] == pytest.approx(2000 * MS, rel=0.1)
    by_route = own_times(analysis.profile, lambda node: node.label.route)
    assert by_route["GET /big"] == pytest.approx(3500 * MS, rel=0.005)
    assert by_route["GET /small"] == pytest.approx(3 * MS, rel=0.1)
    assert analysis.functions == Analysis(large, every_stack=True).functions
    assert "copy" in {finding.function.name for finding in analysis.findings}


def test_a_filter_and_an_export_get_every_stack(large):
    assert len(Analysis(large, selection=Selection(route="small")).profile.stacks) == 31
    assert len(Analysis(large, every_stack=True).profile.stacks) == len(large.stacks)


def test_the_sample_keeps_the_stacks_of_kept_units_and_stalls(large):
    large.kept_units = [KeptUnit(7, "GET /big", 0, MS, frozenset(["slow"]), {100: Amounts(wall=MS)})]
    large.stalls = [Stall(202, 7, 1, 0, MS)]
    fewer = Analysis(large).profile
    places = [*fewer.kept_units[0].own, fewer.stalls[0].path]
    assert [fewer.paths[path].function for path in places] == [large.paths[path].function for path in (100, 202)]
