"""A TensorBoard that Bazel has built, run from its runfiles tree without Bazel."""

import os
from collections.abc import Sequence
from pathlib import Path

from tbprof.errors import UserError
from tbprof.recording.masking import commands
from tbprof.targets.installed import ENTRY_SCRIPT
from tbprof.targets.target import Target, find_python, first_on_pythonpath

# Where repositories keep their packages, when not at the top: pip's under Bzlmod, werkzeug's, and protobuf's.
_IMPORT_FOLDERS = ("site-packages", "src", "python")
_MAINS = ("tensorboard/main.py", "tensorboard/main_dev.py")


def _holds_python(folder: Path) -> bool:
    return (
        folder.name == "site-packages"
        or any(folder.glob("*.py"))
        or any(folder.glob("*/*.py"))
        or any(folder.glob("*/*/*.py"))
    )


def import_path(runfiles: Path) -> list[Path]:
    try:
        repositories = sorted(entry for entry in runfiles.iterdir() if entry.is_dir())
    except OSError as error:
        raise UserError(
            f"cannot read --runfiles {runfiles}: {error.strerror}. "
            "Give the built tree, such as bazel-bin/tensorboard/tensorboard.runfiles."
        ) from error
    workspaces = [entry for entry in repositories if any((entry / main).is_file() for main in _MAINS)]
    if not workspaces:
        raise UserError(
            f"--runfiles {runfiles} is not TensorBoard's runfiles tree: no folder in it has tensorboard/main.py. "
            "Run `bazel build //tensorboard`, and give bazel-bin/tensorboard/tensorboard.runfiles."
        )
    path = workspaces[:1]
    for repository in repositories:
        # A Python toolchain's standard library belongs to its own interpreter.
        if repository != workspaces[0] and not (repository / "bin" / "python3").exists():
            path += [
                repository / name
                for name in _IMPORT_FOLDERS
                if _holds_python(repository / name) and (repository / name).is_dir()
            ]
            path.append(repository)
    # Last, or a repository named like its package, such as six, would hide the package.
    return [*path, runfiles]


def runfiles_target(runfiles: Path, arguments: Sequence[str], python: str | None) -> Target:
    root = Path(os.path.abspath(runfiles))
    folders = [str(folder) for folder in import_path(root)]
    if os.pathsep in str(root):
        raise UserError(f"--runfiles {runfiles}: Python cannot import from a path with {os.pathsep!r} in it.")
    environment = first_on_pythonpath(folders) | {"RUNFILES_DIR": str(root), "RUNFILES_MANIFEST_FILE": None}
    description = commands.describe(arguments, f"TensorBoard (runfiles in {runfiles})")
    return Target([find_python(python), ENTRY_SCRIPT, *arguments], description, environment, is_tensorboard=True)
