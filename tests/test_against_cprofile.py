"""Counts and edges equal cProfile's, on generated programs."""

import pstats
import random
import subprocess

import pytest
from support import COUNTING_MODES, PYTHON, record

pytestmark = pytest.mark.every_python

PROGRAMS, FUNCTIONS = 25, 6
CALLS = [
    "{f}(n - 1)",
    "for _ in range(2): {f}(n - 2)",
    "sorted([n - 1, n - 2], key={f})",
    "list(map({f}, [n - 2]))",
    "(lambda: {f}(n - 1))()",
    "Box().through({f}, n - 1)",
    "Crate().through({f}, n - 1)",
    "wrapped({f}, n - 1)",
    "try: fail({f}, n - 1)\n    except KeyError: pass",
    "try: {{}}.pop(n)\n    except KeyError: pass",
    "len('a b'.split())",
]
PRELUDE = """
import functools
class Box:
    def through(self, function, n): return function(n)
class Crate(Box): pass
def decorate(inner):
    @functools.wraps(inner)
    def wrapper(*args): return inner(*args)
    return wrapper
@decorate
def wrapped(function, n): return function(n)
def fail(function, n):
    function(n)
    raise KeyError
"""


def generate(seed):
    choose = random.Random(seed)
    lines = [PRELUDE]
    for program in range(PROGRAMS):
        names = [f"f{program}_{index}" for index in range(FUNCTIONS)]
        for name in names:
            calls = [choose.choice(CALLS).format(f=choose.choice(names)) for _ in range(choose.randint(0, 3))]
            lines += [f"def {name}(n):", "    if n <= 0: return 0", *(f"    {call}" for call in calls), "    return n"]
        lines.append(f"{names[0]}({choose.randint(3, 6)})")
    return "\n".join(lines) + "\n"


def counts_and_edges(path):
    """For the program's functions, by line as cProfile has no qualified names, and the builtins that they call."""

    def place(key):
        return key[2] if key[0] == "~" else (key[1], key[2].rpartition(".")[2]) if key[0].endswith("app.py") else None

    counts, edges = {}, {}
    for key, (primitive, total, _, _, callers) in pstats.Stats(str(path)).stats.items():
        if isinstance(place(key), tuple):
            counts[place(key)] = (total, primitive)
        for caller, (calls, *_) in callers.items():
            ours = [end for end in (place(caller), place(key)) if isinstance(end, tuple)]
            # cProfile runs the script through exec.
            if ours and place(caller) and place(key) and "exec" not in caller[2]:
                edges[place(caller), place(key)] = calls
    return counts, edges


@pytest.mark.parametrize("seed, mode", list(enumerate(COUNTING_MODES * 2)))
def test_counts_and_edges_equal_cprofiles(seed, mode, tmp_path):
    (tmp_path / "app.py").write_text(generate(seed))
    subprocess.run([PYTHON, "-m", "cProfile", "-o", "reference.pstats", "app.py"], cwd=tmp_path, check=True)
    record(mode, "--", PYTHON, "app.py", cwd=tmp_path)
    expected = counts_and_edges(tmp_path / "reference.pstats")
    assert len(expected[1]) > 100
    assert counts_and_edges(tmp_path / "profile.pstats") == expected
