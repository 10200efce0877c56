"""Turning `--base` and `--head` into something to launch."""

import dataclasses
import os
import re
import shlex

from tbprof.errors import UserError
from tbprof.recording.masking import commands
from tbprof.targets.command import command_target
from tbprof.targets.target import Target

_ASSIGNMENT = re.compile(r"([A-Za-z_][A-Za-z0-9_]*)=(.*)", re.DOTALL)
_SHELL_OPERATORS = frozenset({"&&", "||", "|", ";", "&", ">", ">>", "<", "2>", "2>&1"})


def parse_command(side: str, command: str) -> Target:
    """Split `command` as a shell would, with leading NAME=value words as its environment."""
    try:
        words = [os.path.expanduser(word) for word in shlex.split(command)]
    except ValueError as error:
        raise UserError(f"--{side}: cannot split the command: {str(error).lower()}.") from error
    if operator := next((word for word in words if word in _SHELL_OPERATORS), None):
        raise UserError(
            f"--{side} is not run by a shell, so it cannot have {operator}. "
            "Start one yourself: sh -c 'cd DIR && exec python app.py'"
        )
    # env(1) would replace PYTHONPATH after tbprof has added its agent to it, so its work is done here.
    if words[:1] == ["env"] and len(words) > 1 and _ASSIGNMENT.fullmatch(words[1]):
        del words[0]
    variables: dict[str, str | None] = {}
    while words and (match := _ASSIGNMENT.fullmatch(words[0])):
        variables[match[1]] = os.path.expanduser(match[2])
        del words[0]
    try:
        # With its own PATH, the program is looked up at launch.
        target = Target(words, command) if words and "PATH" in variables else command_target(words)
    except UserError as error:
        raise UserError(f"--{side}: {error}") from error
    return dataclasses.replace(
        target, description=commands.mask_line(command), environment=target.environment | variables
    )
