"""Installed as users install it, and with real Bazel. Slow, so CI runs these apart: `pytest -m install`."""

import json
import os
import shutil
import subprocess
import venv

import pytest
from support import ROOT, need, record, tbprof

pytestmark = [pytest.mark.install, pytest.mark.timeout(900)]


def run(*command, cwd, env=None, status=0):
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, env={**os.environ, **(env or {})}, capture_output=True, text=True
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done


@pytest.fixture
def clone(tmp_path):
    run("git", "clone", "--quiet", ROOT, "clone", cwd=tmp_path)
    return tmp_path / "clone"


def new_environment(folder):
    venv.create(folder / "env", with_pip=True, symlinks=True)
    (folder / "elsewhere").mkdir()
    return folder / "env" / "bin", folder / "elsewhere"


def assert_main_job_ran(summary, folder):
    assert "make_ndarray" in summary and "... [see profile-cumtime-percall.txt]" in summary
    assert "make_ndarray" in (folder / "profile.html").read_text()
    assert "tbprof" not in (folder / "profile-ncalls.txt").read_text()


def test_make_demo_in_a_fresh_clone(clone):
    assert_main_job_ran(run("make", "demo", cwd=clone, env={"MAKEFLAGS": ""}).stdout, clone)
    assert run("git", "status", "--porcelain", cwd=clone).stdout == ""


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_outside_the_checkout(source, clone, tmp_path):
    scripts, elsewhere = new_environment(tmp_path)
    requirement = f"tbprof[tensorboard] @ git+file://localhost{clone}"
    if source == "wheel":
        # By way of an sdist, which must hold all that a wheel needs.
        run(scripts / "pip", "install", "build", cwd=clone)
        run(scripts / "python", "-m", "build", "--outdir", tmp_path, cwd=clone)
        requirement = f"{next(tmp_path.glob('*.whl'))}[tensorboard]"
    run(scripts / "pip", "install", requirement, cwd=elsewhere)
    shutil.rmtree(clone)
    assert_main_job_ran(run(scripts / "tbprof", "demo", "--repeat=1", cwd=elsewhere).stdout, elsewhere)
    flags = ["--tour", "--logdir=.tbprof/demo-logs", "--port=0", "--load_fast=false"]
    assert_main_job_ran(run(scripts / "tbprof", "both", *flags, cwd=elsewhere).stdout, elsewhere)
    assert run(scripts / "tbprof", "shell", cwd=elsewhere).stdout == (ROOT / "shell" / "tbprof.bash").read_text()


def test_a_build_without_a_compiler_fails_and_says_what_to_install(clone, tmp_path):
    scripts, elsewhere = new_environment(tmp_path)
    command = [scripts / "pip", "wheel", "--no-deps", clone]
    done = run(*command, cwd=elsewhere, env={"CC": "/no/such/compiler"}, status=1)
    assert "install a C compiler and Python's headers" in done.stderr
    assert not list(elsewhere.glob("*.whl"))


def test_without_tensorboard_the_remedy_is_given(clone, tmp_path):
    scripts, elsewhere = new_environment(tmp_path)
    run(scripts / "pip", "install", clone, cwd=elsewhere)
    assert "pip install tensorboard" in run(scripts / "tbprof", "wall", cwd=elsewhere, status=1).stderr


@pytest.fixture
def workspace(tmp_path):
    need("bazel")
    run("bash", ROOT / "tests" / "data" / "make-bazel-workspace.sh", tmp_path, cwd=tmp_path)
    with (tmp_path / "ws" / ".bazelrc").open("a") as settings:
        settings.write(f"startup --output_user_root={tmp_path}/cache\n")
    yield tmp_path / "ws"
    run("bazel", "shutdown", cwd=tmp_path / "ws")
    run("chmod", "-R", "u+w", tmp_path, cwd=tmp_path)


def test_a_real_bazel_build(workspace):
    def launched(*options, cwd=workspace):
        stale = {"RUNFILES_DIR": "/another/build", "RUNFILES_MANIFEST_FILE": "/another/MANIFEST"}
        done = record("wall", *options, cwd=cwd, env=stale)
        files = {row["file"] for row in done.report()["functions"]}
        assert {"tensorboard/main.py", "fakewerk/__init__.py"} <= files
        assert [process["complete"] for process in done.report()["processes"] if process["profiled"]] == [True]
        return json.JSONDecoder().raw_decode(done.stdout)[0]

    seen = launched("--logdir=a b", "--port", "0", cwd=workspace / "tensorboard")
    assert seen["argv"][1:] == ["--logdir=a b", "--port", "0"]
    assert "tensorboard.runfiles" in seen["file"]

    with (workspace / "tensorboard" / "BUILD").open("a") as build:
        build.write('alias(name = "other", actual = ":tensorboard")\n')
    assert launched("--bazel=//tensorboard:other", "--", "word")["argv"][1:] == ["word"]

    (workspace / "tensorboard" / "BUILD").write_text("py_binary(")
    expected = subprocess.run(["bazel", "build", "//tensorboard"], cwd=workspace, capture_output=True).returncode
    failed = tbprof("wall", cwd=workspace, check=False)
    assert (failed.returncode, failed.stdout) == (expected, "") and expected
