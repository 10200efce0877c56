"""From Python 3.14 on, a process can be asked to run a script, with no debugger and no pause."""

import os
import subprocess
import sys
from pathlib import Path

from tbprof.attach.process import Python

FIRST_VERSION = 14
_ASK = "import sys; sys.remote_exec(int(sys.argv[1]), sys.argv[2])"


def script(library: str, code: str) -> str:
    """It runs on the main thread, which it holds up no longer than it takes to start another."""
    spec = f"__import__('_frozen_importlib').ModuleSpec('tbprof.agent._entry', None, origin={library!a})"
    return f"try:\n    __import__('_imp').create_dynamic({spec}).enter({code!a})\nexcept Exception:\n    pass\n"


def _asker(python: Python) -> str | None:
    """Only the same version of Python can ask. We never run a program that another user could have changed."""
    if python.version.minor == sys.version_info.minor:
        return sys.executable
    if python.is_foreign:
        return None
    return os.path.realpath(python.folder / "exe")


def ask(python: Python, script_path: Path) -> bool:
    """Whether it could be asked. It runs the script when its main thread next wakes, which may be never."""
    if (asker := _asker(python)) is None or not os.path.exists(asker):
        return False
    command = [asker, "-I", "-S", "-c", _ASK, str(python.pid), str(script_path)]
    return subprocess.run(command, capture_output=True, check=False, start_new_session=True).returncode == 0
