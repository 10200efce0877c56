"""Catches common mistakes in a recording command, which would otherwise reach TensorBoard as unknown arguments."""

import shlex
from collections.abc import Sequence

from tbprof.errors import UserError
from tbprof.targets.choose import USAGE_ERROR

_TENSORBOARD_COMMANDS = ("serve", "dev")


def refuse_likely_mistake(mode: str, arguments: Sequence[str]) -> None:
    """`arguments` are those before any `--` that tbprof does not know, and so would pass to TensorBoard."""
    for place, word in enumerate(arguments):
        option, equals, value = word.partition("=")
        if option == "--pid":
            pid = shlex.quote(value if equals else "".join(arguments[place + 1 : place + 2]) or "PID")
            raise UserError(
                f"`tbprof {mode}` starts its program itself. For one that is running: tbprof attach {pid}", USAGE_ERROR
            )
    first = next(iter(arguments), "-")
    if first == "-m" or not (first.startswith("-") or first in _TENSORBOARD_COMMANDS):
        command = ["python", *arguments] if first == "-m" or first.endswith(".py") else arguments
        raise UserError(f"a program goes after `--`. Try: tbprof {mode} -- {shlex.join(command)}", USAGE_ERROR)
