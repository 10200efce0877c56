"""The runner's half of `tbprof memory`."""

import importlib.util
import os

from tbprof.errors import UserError
from tbprof.modes.mode import Mode
from tbprof.targets.choose import TargetOptions


def memory_mode(target: TargetOptions, *, small_objects: bool) -> Mode:
    package = importlib.util.find_spec("memray")
    folder = os.path.dirname(package.origin) if package and package.origin else ""
    # Another interpreter may have a memray of its own. Only its agent can tell.
    if not folder and target.runs_tbprofs_python:
        raise UserError("`tbprof memory` needs memray. Run `pip install memray`.")
    settings = {"memray": folder, "small_objects": small_objects, "tbprofs_group": os.getpgrp()}
    return Mode("memory", (), "memory", settings, measures=("retained_bytes", "peak_bytes"))
