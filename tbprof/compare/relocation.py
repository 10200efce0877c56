"""Making a command that was written for a work tree run the code of a copy of it."""

import dataclasses
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from tbprof.compare.revision import Trees
from tbprof.targets.target import Target

# Finds a path inside a longer argument, such as a shell's command or a list of folders.
_ABSOLUTE_PATH = re.compile(r"(?<![\w./-])/[^\s:;'\"]+")
# Prints the folders that Python searches, and the one that it takes each of the named packages from.
_PROBE = """
import sys
del sys.path[0]
import importlib.util, json, os
specs = [importlib.util.find_spec(name) for name in sys.argv[1:] if name not in sys.modules]
origins = [spec for spec in specs if spec and spec.has_location]
up = {spec.name: ".." if spec.submodule_search_locations is None else "../.." for spec in origins}
folders = {spec.name: os.path.normpath(os.path.join(spec.origin, up[spec.name])) for spec in origins}
print()
print(json.dumps([sys.path, folders]))
"""


def relocated(target: Target, trees: Trees, tree: Path, warnings: list[str]) -> Target:
    """`tree` is `trees.base` or `trees.head`."""
    folder = tree / Path.cwd().relative_to(trees.root)
    folder.mkdir(parents=True, exist_ok=True)
    environment = {name: value and _moved(value, trees.root, tree) for name, value in target.environment.items()}

    # An editable install, or PYTHONPATH, would have both sides import the work tree.
    searched, packages = _import_folders(target, trees)
    ours = {path: copy for path in [*searched, *packages.values()] if (copy := _copy_of(path, trees.root, tree))}
    if ours:
        rest = environment.get("PYTHONPATH", os.environ.get("PYTHONPATH"))
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, [*map(str, ours.values()), rest]))
    warnings += [
        f"{name} is also installed in {path}. If the command imports that copy, both sides ran the same {name}"
        for name, path in packages.items()
        if path not in ours and "-packages" in path
    ]
    argv = [_moved(word, trees.root, tree) for word in target.argv]
    return dataclasses.replace(target, argv=argv, environment=environment, cwd=str(folder))


def _copy_of(path: str, root: Path, tree: Path) -> Path | None:
    """Where `tree` has this path. None if it is outside the repository, or shared, as a virtual environment is."""
    real = Path(os.path.realpath(path))
    if not real.is_relative_to(root):
        return None
    copy = tree / real.relative_to(root)
    return copy if copy.resolve().is_relative_to(tree) else None


def _moved(word: str, root: Path, tree: Path) -> str:
    """Absolute paths into the repository go to the copy, and relative ones that leave it stay where they led."""
    option, equals, value = word.rpartition("=")
    if value.startswith("../") and not Path(os.path.abspath(value)).is_relative_to(root):
        return option + equals + os.path.abspath(value)
    if os.path.isabs(value) and os.path.exists(value):
        return option + equals + str(_copy_of(value, root, tree) or value)
    return _ABSOLUTE_PATH.sub(lambda path: str(_copy_of(path[0], root, tree) or path[0]), word)


def _import_folders(target: Target, trees: Trees) -> tuple[list[str], dict[str, str]]:
    """Ask the command's Python where it imports from. That is the program itself, or the `python` in its folder."""
    environment = {name: value for name, value in {**os.environ, **target.environment}.items() if value is not None}
    program = Path(shutil.which(target.argv[0], path=environment.get("PATH")) or target.argv[0])
    python = program if program.name.startswith("python") else program.with_name("python")
    done = subprocess.run(
        [python.absolute() if python.exists() else sys.executable, "-B", "-c", _PROBE, *_top_names(trees)],
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    if done.returncode:  # the server will fail too, with a better message
        return [], {}
    searched, packages = json.loads(done.stdout.splitlines()[-1])
    return searched, packages


def _top_names(trees: Trees) -> list[str]:
    """What the repository could have installed: its outermost packages, and the modules at its root."""
    packages = {path.parent for path in trees.tracked if path.name == "__init__.py"}
    names = {package.name for package in packages if packages.isdisjoint(package.parents)}
    names |= {path.stem for path in trees.tracked if path.suffix == ".py" and len(path.parts) == 1}
    return sorted(name for name in names if name.isidentifier())
