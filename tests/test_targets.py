"""What gets launched, and what is said when it cannot be."""

import json
import os
import venv

import pytest
from support import PYTHON, record, refusal, tbprof, write_program

MAIN = """
    import json, sys, werkzeug, {modules}
    def {entry}():
        print(json.dumps([sys.argv[1:], werkzeug.PROFILER]))
"""
LAYOUTS = {
    "2017": ("org_tensorflow_tensorboard", "main", "org_pocoo_werkzeug", {"protobuf/python": "proto", "six": "six"}),
    "today": ("org_tensorflow_tensorboard", "run_main", "org_pocoo_werkzeug/src", {"org_mozilla_bleach": "bleach"}),
    "bzlmod": ("_main", "run_main", "rules_python++pip+pypi_werkzeug/site-packages", {"absl-py~": "flagz"}),
}


def built_tree(folder, layout):
    workspace, entry, werkzeug, others = LAYOUTS[layout]
    root = folder / "my build" / "tensorboard.runfiles"
    source = write_program(folder, MAIN.format(entry=entry, modules=", ".join(others.values())), "source/main.py")
    write_program(root, "", f"{workspace}/tensorboard/__init__.py")
    (root / workspace / "tensorboard" / "main.py").symlink_to(source)
    write_program(root, "PROFILER = True", f"{werkzeug}/werkzeug/__init__.py")
    write_program(root, "", "_repo_mapping")
    for repository, module in others.items():
        write_program(root, "", f"{repository}/{module}.py")
    return root, entry


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_runfiles_tree_runs_with_its_own_werkzeug_and_gets_unknown_flags_unchanged(layout, tmp_path):
    root, entry = built_tree(tmp_path, layout)
    flags = ["--logdir=a b", "--port", "0", "-host", "", "--samples_per_plugin", "images=0", "--t"]
    run = record("wall", *flags[:3], "--runfiles", root, *flags[3:], "--top=3", "--", "--out", "x", cwd=tmp_path)
    assert json.loads(run.stdout.splitlines()[0]) == [[*flags, "--out", "x"], True]
    report = run.report()
    assert report.function(entry)["file"] == "tensorboard/main.py"
    assert "werkzeug/__init__.py" in {row["file"] for row in report["functions"]}


def checkout(folder):
    write_program(folder, "", "WORKSPACE")
    write_program(folder, "", "tensorboard/BUILD")
    write_program(folder, "raise ImportError('the checkout is not built')", "tensorboard/__init__.py")
    return folder


def test_a_checkout_needs_bazel_unless_told_otherwise(tmp_path):
    without_bazel = {"PATH": str(tmp_path)}
    assert "--no-bazel" in refusal("wall", cwd=checkout(tmp_path) / "tensorboard", env=without_bazel)
    assert record("both", "--no-bazel", "--version_tb", cwd=tmp_path, env=without_bazel).stdout.startswith("2.")


def test_another_environment_is_picked_by_python(tmp_path):
    venv.create(tmp_path / "env", symlinks=True)
    python = tmp_path / "env" / "bin" / "python"
    assert f"{python} -m pip install tensorboard" in refusal("wall", "--python", python, cwd=tmp_path)
    assert not list(tmp_path.glob(".tbprof/*/"))
    # It has neither yappi nor tbprof, and sees none of tbprof's packages.
    source = "import sys, importlib.util, tbprof.middleware; print(sys.prefix, importlib.util.find_spec('click'))"
    run = record("wall", "--python=env", "--", "python", "-c", source, cwd=tmp_path)
    assert run.stdout.startswith(f"{tmp_path}/env None\n")


@pytest.mark.parametrize(
    "arguments, status, message",
    [
        (["--runfiles=nowhere"], 1, "/nowhere: No such file or directory. Give the built tree"),
        (["--runfiles=."], 1, "no folder in it has tensorboard/main.py"),
        (["--out=file/below", "--logdir=."], 1, "cannot write to file/below: Not a directory. Give another folder"),
        (["--python=nowhere"], 1, "--python nowhere is not a Python interpreter"),
        (["--bazel=//x"], 1, "is not in a Bazel workspace"),
        (["--bazel=//x", "--no-bazel"], 2, "cannot be combined"),
        (["--", "no-such-command"], 127, "command not found: no-such-command"),
        (["--", "./file"], 126, "./file is not an executable file"),
        (["--logdir=x", "--", PYTHON], 2, "--logdir=x is not an option of tbprof"),
        (["--repeat=2"], 2, "need --tour or --replay"),
        (["--replay=nowhere.har"], 1, "nowhere.har"),
        (["--duration=nan"], 2, "not a number of seconds above zero"),
    ],
    ids=lambda value: " ".join(value[:2]) if isinstance(value, list) else "",
)
def test_bad_input_is_named_before_anything_starts(arguments, status, message, tmp_path):
    (tmp_path / "file").touch()
    done = tbprof("wall", *arguments, cwd=tmp_path, check=False)
    assert (done.returncode, done.stdout) == (status, "")
    assert message in done.stderr
    assert "Traceback" not in done.stderr and "tbprof: profiling" not in done.stderr
    assert set(os.listdir(tmp_path)) <= {"file", ".tbprof"}


def test_a_command_beside_tbprof_is_found_though_the_environment_is_not_activated(tmp_path):
    run = record("wall", "--", "flask", "--version", cwd=tmp_path, env={"PATH": str(tmp_path)})
    assert run.report().calls("get_version") == 1
