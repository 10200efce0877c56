"""No code of the agent's calls anything that the program has replaced."""

import pytest
from support import CASES, PYTHON, profile_program, record, write_program

pytestmark = pytest.mark.every_python
OTHER_MODES = [pytest.param(mode, marks=pytest.mark.heavy) for mode in ("wall", "memory", "sample", "lines")]


def options_for(mode, function):
    return [f"--function={function}"] if mode == "lines" else []


@pytest.mark.parametrize("mode", ["both", *OTHER_MODES])
def test_no_patched_function_is_called_for_tbprof(mode, tmp_path):
    options = options_for(mode, "patched_everything:leaf")
    run = record(mode, *options, "--", PYTHON, CASES / "patched_everything.py", cwd=tmp_path, check=False)
    assert run.stdout.startswith("done\n"), run.stdout + run.stderr
    report = run.report()
    assert [process["complete"] for process in report["processes"]] == [True, True]
    assert report.route_counts() == {"GET /item/<id>": 1}
    if mode in ("both", "wall"):
        assert report.calls("leaf") == 4


@pytest.mark.parametrize("mode", ["both", *OTHER_MODES])
def test_a_process_that_ends_in_a_fake_file_system_leaves_a_whole_profile(mode, tmp_path):
    source = """
        import os, time
        from unittest import mock
        from pyfakefs.fake_filesystem_unittest import Patcher
        def leaf(): pass
        with mock.patch("os.open") as opener, mock.patch("builtins.open", opener):
            time.sleep(0.3)
        Patcher().setUp()
        before = list(os.walk("/"))
        import wsgiref.handlers
        leaf()
        time.sleep(0.3)
        print(opener.call_count, list(os.walk("/")) == before)
    """
    run = profile_program(mode, tmp_path, source, *options_for(mode, "app:leaf"))
    assert run.stdout.startswith("0 True\n")
    report = run.report()
    assert [process["complete"] for process in report["processes"]] == [True]
    assert not report.warns("tbprof failed") and not report.warns("hooked")


def test_code_that_the_agent_runs_for_the_program_imports_the_programs_modules(tmp_path):
    source = """
        import concurrent.futures, json
        scope = {}
        concurrent.futures.ThreadPoolExecutor().submit(exec, "import json", scope).result()
        print(scope["json"] is json)
    """
    assert profile_program("both", tmp_path, source).stdout.startswith("True\n")


def test_libraries_are_hooked_though_importlib_has_changed(tmp_path):
    rename = """
        import _frozen_importlib as importlib
        for name in ("_ModuleLockManager", "_HierarchicalLockManager"):
            if name in vars(importlib):
                vars(importlib)[name + "2"] = vars(importlib).pop(name)
                for function in filter(lambda value: hasattr(value, "__code__"), vars(importlib).values()):
                    names = [each + "2" if each == name else each for each in function.__code__.co_names]
                    function.__code__ = function.__code__.replace(co_names=tuple(names))
    """
    env = {"PYTHONPATH": str(write_program(tmp_path, rename, "lib/sitecustomize.py").parent)}
    source = "import sqlite3; sqlite3.connect(':memory:').execute('select 1').fetchall()"
    run = profile_program("both", tmp_path, source, env=env)
    assert "select ?" in run.stdout
    assert run.report().warns("importlib has changed")
