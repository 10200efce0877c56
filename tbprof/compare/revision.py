"""Two copies of a git repository's files: as they were at a revision, and as they are in the work tree.

The work tree is copied too, so that a server writes no caches into the repository and neither side has warmer ones.
"""

import contextlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tbprof.errors import UserError

_SUBMODULE_MODE = "160000"


class Trees(NamedTuple):
    root: Path  # of the repository
    base: Path
    head: Path
    commit: str
    tracked: list[Path]  # in the work tree, from the root
    differ: bool


@contextlib.contextmanager
def copied(revision: str, inside: Path) -> Iterator[Trees]:
    """`inside` is any folder of the repository."""
    root = Path(_git(inside, "rev-parse", "--show-toplevel").removesuffix("\n"))
    try:
        commit = _git(root, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}").strip()
    except UserError:
        raise UserError(f"--rev {revision} is not a commit of the repository in {root}.") from None
    with tempfile.TemporaryDirectory(prefix="tbprof-rev-") as name:
        scratch = Path(name).resolve()
        base, head = scratch / "base" / root.name, scratch / "head" / root.name
        differ = _export(root, commit, base)
        tracked = [path for path in _listed(root, "--cached", "--recurse-submodules") if os.path.lexists(root / path)]
        head.mkdir(parents=True)
        for path in tracked:
            _copy(root, path, head)
        # Settings, databases, logs and build products belong to neither side, so both get the real ones.
        shared = _listed(root, "--others", "--ignored", "--exclude-standard", "--directory")
        for path in _listed(root, "--others", "--exclude-standard", "--directory"):
            if _is_new_code(root / path):
                _copy(root, path, head)
                differ = True
            else:
                shared.append(path)
        for tree in (base, head):
            for path in sorted(shared):
                _link(root, path, tree)
        yield Trees(root, base, head, commit, tracked, differ)


def _export(repository: Path, commit: str, tree: Path) -> bool:
    """Returns whether the work tree differs. Unlike `git worktree`, an index of our own leaves no trace."""
    tree.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="tbprof-index-") as scratch:
        index = os.path.join(scratch, "index")
        _git(repository, "read-tree", commit, index=index)
        _git(repository, "checkout-index", "--all", f"--prefix={tree}/", index=index)
        entries = _git(repository, "ls-files", "-z", "--stage", index=index)
    # Left to itself, git would look into each submodule, and refresh its index.
    differs = bool(_git(repository, "diff-index", "--patch", "--ignore-submodules=dirty", commit, "--"))
    for entry in entries.split("\0"):
        about, _, path = entry.partition("\t")
        if about.startswith(_SUBMODULE_MODE) and (repository / path / ".git").exists():
            differs |= _export(repository / path, about.split()[1], tree / path)
    return differs


def _listed(root: Path, *options: str) -> list[Path]:
    paths = map(Path, filter(None, _git(root, "ls-files", "-z", *options).split("\0")))
    return [path for path in dict.fromkeys(paths) if "__pycache__" not in path.parts]


def _is_new_code(path: Path) -> bool:
    if not path.is_dir():
        return path.suffix == ".py"
    return not (path / "pyvenv.cfg").exists() and any(path.rglob("*.py"))


def _copy(root: Path, path: Path, tree: Path) -> None:
    (tree / path).parent.mkdir(parents=True, exist_ok=True)
    if (root / path).is_dir() and not (root / path).is_symlink():
        ignore = shutil.ignore_patterns("__pycache__", ".git")
        shutil.copytree(root / path, tree / path, symlinks=True, ignore=ignore, dirs_exist_ok=True)
    else:
        shutil.copy2(root / path, tree / path, follow_symlinks=False)


def _link(root: Path, path: Path, tree: Path) -> None:
    link = tree / path
    # A link inside a linked folder would end up in the user's repository.
    if not os.path.lexists(link) and link.parent.is_dir() and link.parent.resolve().is_relative_to(tree):
        link.symlink_to(root / path)


def _git(folder: Path, *arguments: str, index: str | None = None) -> str:
    try:
        done = subprocess.run(
            # With core.splitIndex, git would write part of our temporary index into the user's repository.
            ["git", "-C", str(folder), "-c", "core.splitIndex=false", *arguments],
            env={**os.environ, **({"GIT_INDEX_FILE": index} if index else {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
    except OSError as error:
        raise UserError(f"--rev needs git, which cannot be run: {error.strerror}.") from error
    if done.returncode:
        raise UserError(f"--rev: git failed in {folder}: {os.fsdecode(done.stderr).strip()}")
    return os.fsdecode(done.stdout)
