"""A TensorBoard checkout, made from the installed wheel by taking away what Bazel generates."""

import shutil
import subprocess
from pathlib import Path

import pytest

GENERATED = ("__pycache__", "*_pb2.py", "*_pb2_grpc.py", "_vendor", "webfiles.zip", "projector_binary.*")


def tensorboard_checkout(root):
    package = root / "tensorboard"
    shutil.copytree(pytest.importorskip("tensorboard").__path__[0], package, ignore=shutil.ignore_patterns(*GENERATED))
    for marker in package.rglob("__init__.py"):
        if not marker.stat().st_size:
            marker.unlink()
    edit(package / "plugin_util.py", "from tensorboard._vendor.bleach", "from bleach")
    (root / "WORKSPACE").touch()
    (package / "BUILD").touch()
    return root


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
    return subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True, text=True).stdout


def commit_all(folder):
    for arguments in (["init"], ["add", "--all"], ["commit", "--message=change"]):
        git(folder, *arguments)


def state_of(folder):
    """Changes when any file or folder is added, removed or written."""
    return {path: path.lstat().st_mtime_ns for path in (Path(folder), *Path(folder).rglob("*"))}
