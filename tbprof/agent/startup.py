"""Decides whether a process that tbprof launched is to be profiled, and says so if it cannot be.

This file and those that it imports at the top must work without the C extension, so that they can report its absence.
"""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable

from tbprof.agent import accounts, journal
from tbprof.recording import handshake


def prepare() -> Callable[[set[int]], None] | None:
    """Do all the importing. Returns the function that starts the profile, if this process is to have one."""
    settings = json.loads(os.environ["TBPROF_AGENT"])
    recording = settings["recording"]
    # A process can outlive its run, and pass the environment on.
    if not os.path.isdir(os.path.join(recording, handshake.FOLDER)):
        return None
    if not settings["children"] and not handshake.claim_first(recording, os.getpid()):
        return None
    journal.begin(recording, accounts.SPLIT, spool_size=settings.get("spool_size", 0))
    try:
        from tbprof.agent import api, session

        begin = session.Session(settings).start_at_launch
    except ImportError as error:
        journal.mark("unavailable", reason=str(error))
        return None
    sys._tbprof = api  # type: ignore[attr-defined]
    return begin
