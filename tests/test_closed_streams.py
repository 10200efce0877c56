"""A closed standard stream costs no profile, and gives no traceback."""

import subprocess

import pytest
from support import PYTHON, TBPROF, Run, write_program


def run_with(redirections, *arguments, cwd):
    command = ["sh", "-c", f'exec "$@" {redirections}', "sh", *TBPROF, *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("closed")
    write_program(folder, "import sys\ndef work(): pass\nwork()\nsys.exit(7 if sys.stdin is sys.stdout is None else 1)")
    assert run_with("<&- >&- 2>&-", "wall", "--", PYTHON, "app.py", cwd=folder).returncode == 7
    return folder


def test_a_run_is_recorded_and_the_program_finds_its_streams_closed(folder):
    assert Run(folder, 7, "", "").report().calls("work") == 1


@pytest.mark.parametrize("arguments", [["report"], ["shell"], ["export", "--format=folded", "--output=-"]], ids=str)
def test_a_command_that_only_prints_says_that_it_cannot(arguments, folder):
    done = run_with(">&-", *arguments, cwd=folder)
    assert done.returncode == 1
    assert done.stderr.startswith("tbprof: cannot write") and done.stderr.count("\n") == 1
