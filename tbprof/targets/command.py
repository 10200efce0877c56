"""Any command, launched the way its user would launch it."""

import os
import shutil
import sys
from collections.abc import Sequence

from tbprof.errors import UserError
from tbprof.recording.masking import commands
from tbprof.targets.target import Target, find_python, first_on_path

NOT_EXECUTABLE, NOT_FOUND = 126, 127  # as a shell has them


def command_target(argv: Sequence[str], python: str | None = None) -> Target:
    if not argv:
        raise UserError("the command is empty.")
    environment = first_on_path(python)
    program, *arguments = argv
    launch = list(argv)
    if program == "python" and python is not None:
        launch[0] = find_python(python)
    elif shutil.which(program, path=environment.get("PATH")) is None:
        # tbprof is often run from a virtual environment that is not activated.
        beside = shutil.which(program, path=os.path.dirname(sys.executable))
        if beside is not None:
            launch[0] = beside
        elif program.endswith(".py") and os.path.isfile(program):
            launch = [find_python(python), program, *arguments]
        elif os.sep in program and os.path.exists(program):
            raise UserError(f"{program} is not an executable file.", NOT_EXECUTABLE)
        else:
            raise UserError(f"command not found: {program}. Install it, or give its path.", NOT_FOUND)
    return Target(launch, commands.describe(argv), environment)
