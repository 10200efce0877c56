"""A command to launch, and what is known about it."""

import os
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field

from tbprof.errors import UserError
from tbprof.model import KnownServer


@dataclass(frozen=True)
class Target:
    argv: list[str]
    description: str
    environment: dict[str, str | None] = field(default_factory=dict)  # None removes a variable
    is_tensorboard: bool = False
    cwd: str | None = None  # None means tbprof's own working folder

    @property
    def known_server(self) -> KnownServer | None:
        advice = "Open the dashboards while it runs, or pass --tour."
        return KnownServer("TensorBoard", advice) if self.is_tensorboard else None


def find_python(python: str | None) -> str:
    """The interpreter that --python names: by path, by name, or by its environment's folder."""
    if python is None:
        return sys.executable
    found = shutil.which(os.path.join(python, "bin", "python") if os.path.isdir(python) else python)
    if found is None:
        raise UserError(f"--python {python} is not a Python interpreter. Give a path such as .venv/bin/python.")
    # Do not resolve links: a virtual environment's interpreter is a link, and its target is outside that environment.
    return os.path.abspath(found)


def first_on_path(python: str | None) -> dict[str, str | None]:
    """The change to the environment that makes launchers and scripts find the --python interpreter."""
    if python is None:
        return {}
    return {"PATH": os.pathsep.join([os.path.dirname(find_python(python)), os.environ.get("PATH", os.defpath)])}


def first_on_pythonpath(folders: Sequence[str]) -> dict[str, str | None]:
    return {"PYTHONPATH": os.pathsep.join(filter(None, [*folders, os.environ.get("PYTHONPATH")]))}
