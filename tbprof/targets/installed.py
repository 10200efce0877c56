"""The TensorBoard that is installed in a Python environment."""

import json
import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tbprof.errors import UserError
from tbprof.recording.masking import commands
from tbprof.targets.target import Target, find_python

ENTRY_SCRIPT = str(Path(__file__).with_name("entry") / "start_tensorboard.py")

_FOUND = "tensorboard "
_PROBE = f"""
import sys
sys.path[:] = [entry for entry in sys.path if entry]
import importlib.util, json, os, runpy
spec = importlib.util.find_spec("tensorboard")
if spec and spec.origin:
    folder = os.path.abspath(os.path.dirname(spec.origin))
    path = os.path.join(folder, "version.py")
    version = str(runpy.run_path(path).get("VERSION", "")) if os.path.exists(path) else ""
    print({_FOUND!r} + json.dumps([version, folder]))
"""


class Installed(NamedTuple):
    version: str
    folder: Path


def find_installed(interpreter: str) -> Installed | None:
    try:
        probe = subprocess.run(
            [interpreter, "-c", _PROBE], stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
        )
    except OSError as error:
        raise UserError(f"cannot run {interpreter}: {error.strerror}. Give a Python with --python.") from error
    for line in probe.stdout.split("\n"):
        if line.startswith(f"{_FOUND}["):
            version, folder = json.loads(line.removeprefix(_FOUND))
            return Installed(version, Path(folder))
    return None


def installed_target(arguments: Sequence[str], python: str | None) -> Target:
    interpreter = find_python(python)
    found = find_installed(interpreter)
    if found is None:
        raise UserError(
            f"TensorBoard is not installed for {interpreter}. Run `{shlex.quote(interpreter)} -m pip install "
            "tensorboard`, or pick another environment with --python PATH, or a built tree with --runfiles DIR."
        )
    name = f"TensorBoard {found.version}".strip()
    description = commands.describe(arguments, f"{name} (installed in {found.folder})")
    return Target([interpreter, ENTRY_SCRIPT, *arguments], description, is_tensorboard=True)
