"""Installed as users install it, and with real Bazel. Slow, so CI runs these apart: `pytest -m install`."""

import json
import os
import shutil
import subprocess
import sys
import venv

import pytest
from support import PYTHON, ROOT, need, record, tbprof

pytestmark = [pytest.mark.install, pytest.mark.timeout(900)]

LOCK = ROOT / "requirements" / "main.txt"


def run(*command, cwd, env=None, status=0):
    env = {**os.environ, "PIP_CONSTRAINT": str(LOCK), **(env or {})}
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=env, capture_output=True, text=True)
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


def test_installed_from_git(clone, tmp_path):
    scripts, elsewhere = new_environment(tmp_path)
    run(scripts / "pip", "install", f"tbprof @ git+file://localhost{clone}", cwd=elsewhere)
    shutil.rmtree(clone)
    assert "pip install tensorboard" in run(scripts / "tbprof", "wall", cwd=elsewhere, status=1).stderr
    assert run(scripts / "tbprof", "shell", cwd=elsewhere).stdout == (ROOT / "shell" / "tbprof.bash").read_text()
    run(scripts / "pip", "install", "tensorboard", cwd=elsewhere)
    assert_main_job_ran(run(scripts / "tbprof", "demo", "--repeat=1", cwd=elsewhere).stdout, elsewhere)


def run_tool(name, *arguments, cwd):
    """A packaging tool at its locked version, in an environment of its own."""
    setup = ["--quiet", f"--python={PYTHON}", f"--constraints={LOCK}", "--with=patchelf"]
    return run(need("uv"), "tool", "run", *setup, *name.split(), *arguments, cwd=cwd)


@pytest.mark.skipif(sys.platform != "linux", reason="auditwheel is for Linux")
def test_a_repaired_wheel_needs_no_compiler(clone, tmp_path):
    # It builds the wheel from an sdist, which must hold all that a wheel needs.
    run_tool("--from=build pyproject-build", "--outdir", tmp_path, cwd=clone)
    shutil.rmtree(clone)
    run_tool("auditwheel", "repair", "--wheel-dir=repaired", *tmp_path.glob("*.whl"), cwd=tmp_path)
    (wheel,) = tmp_path.glob("repaired/tbprof-*-cp3*-manylinux*.whl")

    scripts, elsewhere = new_environment(tmp_path)

    def run_without_compiler(name, *arguments):
        return run(scripts / name, *arguments, cwd=elsewhere, env={"PATH": str(scripts)}).stdout

    run_without_compiler("pip", "install", "--only-binary=:all:", f"{wheel}[tensorboard]")
    assert_main_job_ran(run_without_compiler("tbprof", "demo", "--repeat=1"), elsewhere)
    flags = ["--tour", "--logdir=.tbprof/demo-logs", "--host=127.0.0.1", "--port=0", "--load_fast=false"]
    assert_main_job_ran(run_without_compiler("tbprof", "both", *flags), elsewhere)
    assert run_without_compiler("tbprof", "shell") == (ROOT / "shell" / "tbprof.bash").read_text()


@pytest.mark.skipif(sys.version_info < (3, 11), reason="cibuildwheel needs Python 3.11")
@pytest.mark.parametrize("platform, system", [("linux", "manylinux_x86_64"), ("macos", "macosx_x86_64")])
def test_cibuildwheel_would_build_for_each_python_with_a_gil(platform, system):
    options = ["--print-build-identifiers", f"--platform={platform}", "--archs=x86_64"]
    builds = run_tool("cibuildwheel", *options, cwd=ROOT).stdout.split()
    assert builds == [f"cp3{minor}-{system}" for minor in range(10, 16)]


def test_a_build_without_a_compiler_fails_and_says_what_to_install(clone, tmp_path):
    scripts, elsewhere = new_environment(tmp_path)
    command = [scripts / "pip", "wheel", "--no-deps", clone]
    done = run(*command, cwd=elsewhere, env={"CC": "/no/such/compiler"}, status=1)
    assert "install a C compiler and Python's headers" in done.stderr
    assert not list(elsewhere.glob("*.whl"))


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
