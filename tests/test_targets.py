"""What gets launched, and what is said when it cannot be."""

import json
import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest
from support import PYTHON, record, refusal, write_program

from tbprof.cli.main import main
from tbprof.targets import bazel
from tbprof.targets.choose import TargetOptions, choose_target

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


def test_a_checkout_needs_bazel_unless_told_otherwise(tmp_path, monkeypatch):
    without_bazel = {"PATH": str(tmp_path)}
    message = refusal("wall", cwd=checkout(tmp_path) / "tensorboard", env=without_bazel)
    assert "--source .. to run this checkout" in message and "--no-bazel" in message
    monkeypatch.chdir(tmp_path)
    target = choose_target(TargetOptions(("--version_tb",), no_bazel=True))
    assert subprocess.check_output(target.argv, text=True).startswith("2.")
    assert f"(installed in {pytest.importorskip('tensorboard').__path__[0]})" in target.description


@pytest.mark.parametrize(
    "folder, label, expected",
    [
        ("", "//tensorboard", True),
        ("", "//tensorboard:dev", True),
        ("", "@//tensorboard:tensorboard", True),
        ("", "tensorboard:dev", True),
        ("tensorboard", ":dev", True),
        ("", ":dev", False),
        ("", "//tensorboard:manager_test", False),
        ("", "//tensorboard/plugins:dev", False),
    ],
)
def test_tensorboard_is_known_by_any_spelling_of_its_labels(folder, label, expected):
    assert bazel._is_tensorboard(label, Path(folder)) == expected


def test_the_tree_of_the_dev_target_runs_its_own_main(tmp_path):
    write_program(tmp_path, "", "_main/tensorboard/__init__.py")
    write_program(tmp_path, "def run_main(): print('dev')", "_main/tensorboard/main_dev.py")
    target = choose_target(TargetOptions(runfiles=tmp_path))
    assert subprocess.check_output(target.argv, env={"PYTHONPATH": target.environment["PYTHONPATH"]}) == b"dev\n"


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
        (["--source=nowhere"], 1, "--source nowhere is not a folder"),
        (["--source=."], 1, "--source . has no tensorboard/main.py"),
        (["--source=.", "--runfiles=."], 2, "cannot be combined"),
        (["--source=.", "--", PYTHON], 2, "--source launches TensorBoard"),
        (["--header=A: b", "--tour"], 2, "--header needs --replay"),
        (["--header=secret", "--replay=file"], 2, "--header takes a name, a colon and a value"),
        (["--", "no-such-command"], 127, "command not found: no-such-command"),
        (["--", "./file"], 126, "./file is not an executable file"),
        (["--logdir=x", "--", PYTHON], 2, "--logdir=x is not an option of tbprof"),
        (["--repeat=2"], 2, "need --tour or --replay"),
        (["--replay=nowhere.har"], 1, "nowhere.har"),
        (["--duration=nan"], 2, "not a number of seconds above zero"),
    ],
    ids=lambda value: " ".join(value[:2]) if isinstance(value, list) else "",
)
def test_bad_input_is_named_before_anything_starts(arguments, status, message, tmp_path, monkeypatch, capfd):
    (tmp_path / "file").touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["tbprof", "wall", *arguments])
    with pytest.raises(SystemExit) as ending:
        main()
    printed = capfd.readouterr()
    assert (ending.value.code, printed.out) == (status, "")
    assert message in printed.err
    assert "Traceback" not in printed.err and "tbprof: profiling" not in printed.err
    assert set(os.listdir(tmp_path)) <= {"file", ".tbprof"}


def test_a_command_beside_tbprof_is_found_though_the_environment_is_not_activated(tmp_path):
    run = record("wall", "--", "flask", "--version", cwd=tmp_path, env={"PATH": str(tmp_path)})
    assert run.report().calls("get_version") == 1
