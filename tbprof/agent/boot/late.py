"""Loads the agent into a program that is already running.

It imports nothing of tbprof's, so it can also be run by its path, in an environment that lacks tbprof.
"""

from __future__ import annotations

import os
import sys
from _thread import RLock
from importlib.util import module_from_spec, spec_from_file_location
from typing import Any

_lock = RLock()


def _load(package: str) -> Any:
    spec: Any = spec_from_file_location("tbprof.agent.isolation", os.path.join(package, "agent", "isolation.py"))
    isolation = module_from_spec(spec)
    spec.loader.exec_module(isolation)
    return isolation.start(package, isolation)("tbprof.agent.api")


def agent() -> Any:
    """This process's tbprof.agent.api. Raises ImportError, with the remedy, if it cannot run here."""
    with _lock:
        if not hasattr(sys, "_tbprof"):
            package = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
            vars(sys)["_tbprof"] = _load(package)
    return vars(sys)["_tbprof"]
