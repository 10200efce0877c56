"""What `base` and `head` launch."""

import contextlib
import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tbprof.compare.commands import parse_command
from tbprof.compare.relocation import relocated
from tbprof.compare.revision import copied
from tbprof.errors import UserError
from tbprof.targets.source import checkout_at, find_checkout, source_target
from tbprof.targets.target import Target

_SHORT_COMMIT = 10


@dataclass(frozen=True)
class SideOptions:
    """Two commands; or a revision and one or two commands; or a revision and TensorBoard's flags."""

    base: str | None = None
    head: str | None = None
    rev: str | None = None
    source: Path | None = None
    python: str | None = None
    arguments: tuple[str, ...] = ()


@contextlib.contextmanager
def sides(options: SideOptions, warnings: list[str]) -> Iterator[tuple[Target, Target]]:
    if options.rev is None:
        yield parse_command("base", options.base or ""), parse_command("head", options.head or "")
        return
    checkout = None if options.head else _checkout(options.source)
    with copied(options.rev, checkout or Path.cwd()) as trees:
        if not trees.differ:
            warnings.append(f"the work tree is the same as {options.rev}")
        if checkout:
            # The user's own flags come later, so they win.
            flags = ("--port=0", *options.arguments)
            old = trees.base / checkout.resolve().relative_to(trees.root)
            if find_checkout(old) != old:
                raise UserError(f"--rev {options.rev} has no tensorboard/main.py in {checkout}.")
            base, head = source_target(old, flags, options.python), source_target(checkout, flags, options.python)
            base = dataclasses.replace(base, description=base.description.replace(str(old), str(checkout), 1))
        else:
            head = parse_command("head", options.head or "")
            base = parse_command("base", options.base) if options.base else head
            base, head = relocated(base, trees, trees.base, warnings), relocated(head, trees, trees.head, warnings)
        yield _named(f"{options.rev} ({trees.commit[:_SHORT_COMMIT]})", base), _named("the work tree", head)


def _named(name: str, target: Target) -> Target:
    return dataclasses.replace(target, description=f"{name}: {target.description}")


def _checkout(source: Path | None) -> Path:
    checkout = checkout_at(source) if source else find_checkout(Path.cwd())
    if checkout is None:
        raise UserError("--rev needs a command after --, or a TensorBoard checkout: here, or as --source DIR.")
    return checkout
