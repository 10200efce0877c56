"""A TensorBoard checkout's Python, run without Bazel."""

import atexit
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from tbprof.errors import UserError
from tbprof.recording.masking import commands
from tbprof.targets.installed import ENTRY_SCRIPT, Installed, find_installed
from tbprof.targets.overlay import lay_out
from tbprof.targets.target import Target, find_python, first_on_pythonpath
from tbprof.terminal import say

_VERSION = re.compile(rb"""^VERSION\s*=\s*["']([\w.+-]+)["']""", re.MULTILINE)


def find_checkout(start: Path) -> Path | None:
    """The root of the checkout that `start` is in."""
    start = Path(os.path.abspath(start))
    for folder in (start, *start.parents):
        if all(os.path.isfile(folder / "tensorboard" / name) for name in ("main.py", "program.py")):
            return folder
    return None


def checkout_at(source: Path) -> Path:
    """The root of the checkout that --source names, by itself or by its package."""
    checkout, given = find_checkout(source), Path(os.path.abspath(source))
    if checkout is None or given not in (checkout, checkout / "tensorboard"):
        fault = "has no tensorboard/main.py" if os.path.isdir(source) else "is not a folder"
        raise UserError(f"--source {source} {fault}. Give the root of a TensorBoard checkout.")
    return checkout


def source_target(source: Path, arguments: Sequence[str], python: str | None) -> Target:
    checkout = checkout_at(source)
    interpreter = find_python(python)
    wheel = find_installed(interpreter)
    if wheel is None or not (wheel.folder / "webfiles.zip").exists():
        found = f"the one in {wheel.folder} is not a wheel" if wheel else "none is installed"
        raise UserError(
            f"--source takes the files that Bazel generates from an installed TensorBoard, and {found}. Run "
            f"`{shlex.quote(interpreter)} -m pip install tensorboard`, or pick another environment with --python PATH."
        )
    version = _version(checkout)
    overlay = Path(tempfile.mkdtemp(prefix="tbprof-source-"))
    atexit.register(shutil.rmtree, overlay, ignore_errors=True)
    try:
        lay_out(checkout / "tensorboard", wheel.folder, interpreter, overlay)
    except OSError as error:
        raise UserError(f"cannot prepare --source {source} in {overlay}: {error.strerror}") from error
    if version and _release(version) != _release(wheel.version):
        _check_versions(version, wheel, interpreter, overlay)
    name = f"TensorBoard {version}".strip()
    description = commands.describe(arguments, f"{name} (source in {checkout})")
    environment = first_on_pythonpath([str(overlay)])
    return Target([interpreter, ENTRY_SCRIPT, *arguments], description, environment, is_tensorboard=True)


def _version(checkout: Path) -> str:
    try:
        found = _VERSION.search((checkout / "tensorboard" / "version.py").read_bytes())
    except OSError:
        return ""
    return found[1].decode() if found else ""


def _release(version: str) -> tuple[int, int]:
    major, minor, *_ = (*map(int, re.findall("[0-9]+", version)), 0, 0)
    return major, minor


def _check_versions(version: str, wheel: Installed, interpreter: str, overlay: Path) -> None:
    """If the releases differ, try to import the checkout. The generated files seldom change, so often still fit."""
    (major, minor), (wheel_major, wheel_minor) = _release(version), _release(wheel.version)
    versions = f"the checkout is TensorBoard {version} and its generated files come from {wheel.version}"
    remedy = f"Install the nearest release (tensorboard=={major}.{minor}.*, or tb-nightly), or build with Bazel"
    trial = subprocess.run(
        [interpreter, "-c", "import tensorboard.main"],
        cwd=overlay,
        env={**os.environ, "PYTHONPATH": first_on_pythonpath([str(overlay)])["PYTHONPATH"] or ""},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if trial.returncode:
        ending = "\n".join(trial.stderr.splitlines()[-6:])
        raise UserError(
            f"{versions}, and it does not start:\n{ending}\nUnless an edit caused that, the versions are too far "
            f"apart. {remedy}."
        )
    # The main branch is always numbered one past the last release.
    if major != wheel_major or abs(minor - wheel_minor) > 1:
        say(f"warning: {versions}. These versions may be too far apart for some dashboards to work. {remedy}.")
