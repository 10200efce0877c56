"""`--source`: a checkout's Python on a wheel's generated files."""

import json
import os
import subprocess

import pytest
from checkouts import edit, state_of, tensorboard_checkout
from support import record, write_program

from tbprof.errors import UserError
from tbprof.targets.choose import TargetOptions, choose_target
from tbprof.traffic.demo_logs import write_demo_logs

MAIN = """
    import json, os, bleach.sanitizer
    from tensorboard import shared
    from tensorboard.proto import event_pb2

    def run_main():
        web = open(os.path.join(os.path.dirname(__file__), "webfiles.zip")).read()
        print(json.dumps([run_main.__code__.co_filename, shared.OWNER, event_pb2.OWNER, bleach.sanitizer.OWNER, web]))
"""


@pytest.fixture
def small(tmp_path, monkeypatch):
    """A checkout of a few files. Its wheel, at version 2.20.0, comes first on the path."""
    for name in ("__init__", "shared", "dropped", "proto/__init__", "proto/event_pb2", "_vendor/bleach/sanitizer"):
        write_program(tmp_path, "OWNER = 'wheel'", f"wheel/tensorboard/{name}.py")
    write_program(tmp_path, "", "wheel/tensorboard/_vendor/bleach/__init__.py")
    write_program(tmp_path, "VERSION = '2.20.0'", "wheel/tensorboard/version.py")
    write_program(tmp_path, "built", "wheel/tensorboard/webfiles.zip")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "wheel"))
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    files = {"main": MAIN, "shared": "OWNER = 'checkout'", "version": "VERSION = '2.21.0a0'", "template": "def {name}"}
    for name, text in {"__init__": "", "program": "", **files}.items():
        write_program(tmp_path, text, f"my é/tensorboard/{name}.py")
    return tmp_path / "my é"


def run(target):
    return subprocess.run(target.argv, env=os.environ | target.environment, capture_output=True, text=True)


@pytest.mark.parametrize("inside", ["", "tensorboard"])
def test_the_checkout_wins_and_the_wheel_gives_what_is_generated(small, inside, capsys):
    before = state_of(small)
    target = choose_target(TargetOptions(("--logdir=a b",), source=small / inside))
    assert json.loads(run(target).stdout) == [f"{small}/tensorboard/main.py", "checkout", "wheel", "wheel", "built"]
    assert target.description == f"TensorBoard 2.21.0a0 (source in {small}) '--logdir=a b'"
    assert state_of(small) == before
    assert capsys.readouterr().err == ""


def test_nothing_is_left_behind(small, tmp_path):
    (tmp_path / "scratch").mkdir()
    run = record("wall", "--source", small, cwd=tmp_path, env={"TMPDIR": str(tmp_path / "scratch")})
    assert run.report().function("run_main")["file"] == "my é/tensorboard/main.py"
    assert os.listdir(tmp_path / "scratch") == []


@pytest.mark.parametrize(
    "module, error",
    [("dropped", "cannot import name 'dropped'"), ("template", 'my é/tensorboard/template.py", line 1')],
)
def test_a_module_that_is_gone_or_broken_fails_as_it_would_under_bazel(small, module, error):
    edit(small / "tensorboard/version.py", "2.21.0a0", "2.20.1")
    edit(small / "tensorboard/main.py", "import shared", f"import {module}")
    assert error in run(choose_target(TargetOptions(source=small))).stderr


def test_distant_versions_get_a_warning_if_they_start_and_an_error_if_not(small, capsys):
    edit(small / "tensorboard/version.py", "2.21.0a0", "2.12.0")
    choose_target(TargetOptions(source=small))
    assert "2.12.0 and its generated files come from 2.20.0. These versions may be too far" in capsys.readouterr().err
    edit(small / "tensorboard/main.py", "import event_pb2", "import export_pb2")
    with pytest.raises(UserError, match=r"(?s)2\.12\.0 .* 2\.20\.0.*export_pb2.*too far apart.*tensorboard==2\.12"):
        choose_target(TargetOptions(source=small))


def test_a_checkout_cannot_stand_in_for_the_wheel(small, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(small))
    with pytest.raises(UserError, match=r"my é/tensorboard is not a wheel\. Run `.* -m pip install tensorboard`"):
        choose_target(TargetOptions(source=small))


@pytest.mark.heavy
def test_an_edit_of_real_tensorboard_is_toured_and_its_lines_are_timed(tmp_path):
    checkout = tensorboard_checkout(tmp_path / "checkout")
    edited = checkout / "tensorboard/backend/http_util.py"
    edit(
        edited,
        "def Respond(",
        "def Respond(*args, **keywords):\n    return _edited(*args, **keywords)\n\n\ndef _edited(",
    )
    write_demo_logs(tmp_path / "logs", steps=5)
    before = state_of(checkout)
    flags = ["--source=checkout", "--tour", "--logdir=logs", "--host=127.0.0.1", "--port=0", "--load_fast=false"]

    run = record("wall", *flags, cwd=tmp_path)
    report = run.report()
    assert f"source in {checkout}" in run.stdout
    assert report.function("_edited")["file"] == "checkout/tensorboard/backend/http_util.py"
    assert report.route_counts()["GET /data/plugin/projector/projector_binary.js"] == 1
    assert not report.warns("tour") and not report.warns("failed")

    run = record("lines", "--function=tensorboard.backend.http_util:Respond", *flags, cwd=tmp_path)
    assert "checkout/tensorboard/backend/http_util.py" in run.stdout
    assert "return _edited(*args, **keywords)" in run.stdout
    assert state_of(checkout) == before
