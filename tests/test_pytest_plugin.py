"""Budgets and `pytest --tbprof`, on suites that a real pytest runs."""

import os
import re
import shutil
import subprocess
from importlib.metadata import entry_points
from xml.etree import ElementTree

import pytest
from support import PYTHON, ROOT, Run, record

# Whatever else is installed stays out, which also saves most of pytest's start-up.
ALONE = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
PLUGIN = ["-p", "tbprof.pytest_plugin"]
QUIET = ["-q", "-p", "no:cacheprovider", "--strict-markers", "--junitxml=results.xml"]

pytestmark = pytest.mark.every_python


def with_suites(folder):
    return shutil.copytree(ROOT / "tests" / "blocks", folder, dirs_exist_ok=True)


def run_pytest(folder, *arguments, before=(), variables=ALONE):
    command = [PYTHON, *before, "-m", "pytest", *QUIET, *arguments]
    done = subprocess.run(command, cwd=with_suites(folder), env=os.environ | variables, capture_output=True, text=True)
    return Run(folder, done.returncode, done.stdout, done.stderr)


def failures(run):
    """The message of each test that failed, having checked that they are those that should."""
    cases = ElementTree.parse(run.folder / "results.xml").iter("testcase")
    results = {case.get("name"): case.findtext("failure") or case.findtext("error") for case in cases}
    assert results and {name for name in results if results[name]} == {n for n in results if "fails" in n}, run.stdout
    return {name: text for name, text in results.items() if text}


@pytest.fixture(scope="module")
def messages(shared_run):
    return failures(shared_run("budgets", lambda folder: run_pytest(folder, *PLUGIN, "budgets.py", "-k", "not loop")))


def test_the_message_has_the_count_the_shape_and_the_line(messages):
    assert messages["test_fails_by_queries"].splitlines() == [
        "tbprof: 11 queries, and the budget is 10",
        "  11 x select price from item where id = ?",
        "       asked at shop.py:12, in price",
    ]
    assert messages["test_fails_by_calls"].splitlines() == [
        "tbprof: 6 calls of shop:price, and the budget is 5",
        "  5 from total (shop.py:15)",
        "  1 from test_fails_by_calls (budgets.py:30)",
    ]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("by_a_typo", "'shop:prise' names no function: shop has no prise. Did you mean price?"),
        ("by_an_unknown_limit", "does not take max_querys"),
        ("by_a_bad_limit", "must be a whole number"),
        ("without_a_limit", "sets no limit"),
        ("by_the_outer_mark", "2 calls of shop:total"),
        ("as_a_method", "3 queries"),
        ("in_a_task", "3 queries"),
    ],
)
def test_each_failure_says_why(messages, name, text):
    assert text in messages[f"test_fails_{name}"]


def test_a_tests_own_failure_is_reported_as_ever(messages):
    assert "assert 2 == 3" in messages["test_fails_by_itself"]
    assert "tbprof/" not in messages["test_fails_by_itself"]


def assert_tests_are_units(run):
    report = run.report()
    routes = {row["route"]: (row["kind"], row["count"]) for row in report["routes"]}
    assert routes["budgets.py::test_at_the_limit"] == ("test", 2)
    assert ("repeated-query", "budgets.py::test_unmarked_loop") in {(f["kind"], f["route"]) for f in report["findings"]}
    assert sum(row["count"] for row in report["queries"] if row["route"] == "budgets.py::test_at_the_limit") == 6
    assert not any(b"s3cret" in path.read_bytes() for path in run.recording.glob("*.jsonl"))
    failures(run)


@pytest.mark.parametrize("more", [(), pytest.param(("-p", "xdist.plugin", "-n2"), marks=pytest.mark.heavy)], ids=len)
def test_the_option_ends_with_the_first_screen(tmp_path, more):
    run = run_pytest(tmp_path, *PLUGIN, *more, "--tbprof", "budgets.py")
    assert re.search(
        r"= tbprof =+\ntbprof both: pytest (.*\n)+\d\. budgets.py::test_unmarked_loop: .*20,000", run.stdout
    )
    assert_tests_are_units(run)


@pytest.mark.parametrize("mode", ["both", pytest.param("wall", marks=pytest.mark.heavy)])
def test_under_a_launch_the_plugin_loads_by_itself(tmp_path, mode):
    command = [PYTHON, "-m", "pytest", *QUIET, "budgets.py"]
    assert_tests_are_units(record(mode, "--", *command, cwd=with_suites(tmp_path), env=ALONE, check=False))


def test_it_does_nothing_until_asked(tmp_path):
    (tmp_path / "test_idle.py").write_text(
        "import sys\n"
        "def test():\n"
        "    assert [name for name in sys.modules if name.startswith('tbprof')] == ['tbprof', 'tbprof.pytest_plugin']\n"
        "    assert not hasattr(sys, '_tbprof')\n"
    )
    run = run_pytest(tmp_path, *PLUGIN, "test_idle.py")
    assert run.returncode == 0 and not (tmp_path / ".tbprof").exists(), run.stdout


def test_it_is_installed_with_the_package():
    assert [point.value for point in entry_points(group="pytest11", name="tbprof")] == ["tbprof.pytest_plugin"]


@pytest.mark.heavy
def test_budgets_hold_beside_other_plugins_and_under_coverage(tmp_path):
    for module in ("coverage", "pytest_asyncio", "pytest_django"):
        pytest.importorskip(module)
    coverage = ["-m", "coverage", "run", "--include=shop.py"]
    messages = failures(run_pytest(tmp_path, "companions.py", before=coverage, variables={}))
    assert [text.splitlines()[0] for text in messages.values()] == ["tbprof: 4 queries, and the budget is 3"] * 8
    covered = subprocess.check_output([PYTHON, "-m", "coverage", "report", "-m"], cwd=tmp_path, text=True)
    assert re.search(r"shop.py .*% +25, ", covered), covered  # `price` and `total` come before the first missed line
