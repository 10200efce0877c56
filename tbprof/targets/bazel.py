"""A py_binary that Bazel builds first."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from tbprof.errors import UserError
from tbprof.recording.masking import commands
from tbprof.targets.target import Target, first_on_path
from tbprof.terminal import say

TENSORBOARD_LABEL = "//tensorboard"
_WORKSPACE_FILES = ("MODULE.bazel", "WORKSPACE", "WORKSPACE.bazel")


def find_workspace(start: Path) -> Path | None:
    for folder in (start, *start.parents):
        if any((folder / name).is_file() for name in _WORKSPACE_FILES):
            return folder
    return None


def in_tensorboard_checkout(start: Path) -> bool:
    workspace = find_workspace(start)
    return workspace is not None and any(
        (workspace / "tensorboard" / name).is_file() for name in ("BUILD", "BUILD.bazel")
    )


def _is_tensorboard(label: str, here: Path) -> bool:
    """`here` is the current folder within the workspace, from which a label without // starts."""
    package, _, name = label.rpartition("//")[2].partition(":")
    folder = Path(package) if "//" in label else here / package
    return folder == Path("tensorboard") and name in ("", "tensorboard", "dev")


def _launcher(bazel: str, label: str, workspace: Path) -> Path:
    # The launcher's path usually follows from the label. Asking Bazel is slower, so do that only if it is not there.
    local = re.fullmatch(r"@{0,2}//([^:]*)(?::(.+))?", label)
    if local:
        usual = workspace / "bazel-bin" / local[1] / (local[2] or local[1].rpartition("/")[2])
        if usual.is_file():
            return usual

    def ask(*question: str) -> str:
        return subprocess.run([bazel, *question], stdin=subprocess.DEVNULL, capture_output=True, text=True).stdout

    root = Path(ask("info", "execution_root").strip())
    for output in ask("cquery", "--output=files", label).splitlines():
        if Path(f"{root / output}.runfiles").is_dir():
            return root / output
    raise UserError(f"Bazel built {label}, but no program came of it. Give the label of a py_binary with --bazel.")


def bazel_target(label: str, arguments: Sequence[str], python: str | None) -> Target:
    here = Path.cwd()
    workspace = find_workspace(here)
    if workspace is None:
        raise UserError(f"--bazel {label}: {here} is not in a Bazel workspace. Run tbprof from inside one.")
    bazel = shutil.which("bazel") or shutil.which("bazelisk")
    if bazel is None:
        source = f"--source {shlex.quote(os.path.relpath(workspace))} to run this checkout's Python without it, or "
        raise UserError(
            f"Bazel is needed to build {label}, and neither bazel nor bazelisk is on PATH. Install one, or pass "
            f"{source if in_tensorboard_checkout(here) else ''}"
            "--no-bazel for the installed TensorBoard, or --runfiles DIR for a tree that is already built."
        )
    environment = first_on_path(python)
    say(f"bazel build {label}")
    status = subprocess.run([bazel, "build", label], stdin=subprocess.DEVNULL, stdout=sys.stderr).returncode
    if status:
        raise UserError(
            f"`bazel build {label}` failed, so nothing was profiled.", status if status > 0 else 128 - status
        )
    # Left over from another Bazel program, either of these makes the launcher run that program's tree.
    environment |= {"RUNFILES_DIR": None, "RUNFILES_MANIFEST_FILE": None}
    description = commands.describe(arguments, f"{label} (Bazel build in {workspace})")
    is_tensorboard = _is_tensorboard(label, here.relative_to(workspace))
    return Target([str(_launcher(bazel, label, workspace)), *arguments], description, environment, is_tensorboard)
