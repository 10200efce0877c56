"""Loads the agent into a program that is already running.

It imports nothing of tbprof's, so it can also be run by its path, in an environment that lacks tbprof.
"""

from __future__ import annotations

import os
import sys
from _thread import RLock

TYPE_CHECKING = False  # the program may not have imported typing, and its imports are its own
if TYPE_CHECKING:
    from typing import Any

# Two threads may each be running this file by its path.
_lock = vars(sys).setdefault("_tbprof_loading", RLock())


def _load(package: str) -> Any:
    path = os.path.join(package, "agent", "isolation.py")
    spec = sys.modules["_frozen_importlib_external"].spec_from_file_location("tbprof.agent.isolation", path)
    isolation = sys.modules["_frozen_importlib"].module_from_spec(spec)
    spec.loader.exec_module(isolation)
    return isolation.start(package, isolation)("tbprof.agent.api")


def agent() -> Any:
    """This process's tbprof.agent.api. Raises ImportError, with the remedy, if it cannot run here."""
    with _lock:
        if not hasattr(sys, "_tbprof"):
            package = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
            vars(sys)["_tbprof"] = _load(package)
    return vars(sys)["_tbprof"]


def attach(settings: dict[str, Any], answer_file: str) -> None:
    """For `tbprof attach`, which waits for that file. It is empty if all is well, and otherwise says what is not."""
    if not os.path.isdir(os.path.dirname(answer_file)):
        return  # that run is over
    answer = ""
    try:
        api = agent()
        if api.version != settings["attached"]:
            raise ImportError(f"it has had tbprof {api.version} in it. Attach with that version, or restart it.")
        api.attach(settings)
    except ImportError as error:
        answer = str(error)
    except Exception as error:
        answer = f"the agent failed to start ({type(error).__name__})."
    with open(f"{answer_file}.part", "w", encoding="utf-8") as file:
        file.write(answer)
    os.replace(file.name, answer_file)
