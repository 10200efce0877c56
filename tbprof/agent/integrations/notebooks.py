"""Gets the agent into the TensorBoard that a notebook starts, and tells tbprof that one may come."""

from __future__ import annotations

import os
from typing import Any

from tbprof.agent import journal, labels
from tbprof.agent.imports import when_imported
from tbprof.agent.patching import replace_function

_BOOT_FOLDER = os.path.join(os.path.dirname(os.path.dirname(__file__)), "boot")


def _manager(module: Any) -> None:
    # Older versions pass their whole environment on.
    original = getattr(module, "_subprocess_environ", None)
    if original is None:
        return

    def subprocess_environ() -> dict[str, str]:
        environment: dict[str, str] = original()
        token = labels.enter(labels.PROFILER)
        # It drops PYTHONPATH on purpose, so the program's own entries stay dropped.
        environment.setdefault("PYTHONPATH", _BOOT_FOLDER)
        labels.leave(token)
        return environment

    replace_function(module, "_subprocess_environ", subprocess_environ)


def install() -> None:
    when_imported("tensorboard.manager", _manager)
    when_imported("jupyter_server.serverapp", lambda module: journal.mark("notebook"))
    when_imported("ipykernel.kernelapp", lambda module: journal.mark("kernel"))
