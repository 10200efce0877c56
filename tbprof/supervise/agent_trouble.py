"""Why a run is not being recorded."""

import os
import re

from tbprof.recording.milestones import Milestones
from tbprof.recording.writer import RUN_FILE
from tbprof.supervise import process_tree
from tbprof.supervise.server import BOOT_FOLDER, Server

NO_AGENT = (
    "tbprof's agent did not start. It needs CPython 3.10 or later, started without -I, -E or -S, and by a command "
    "that passes PYTHONPATH on. Put the Python command itself after --."
)
_PYTHON = re.compile(r"(\S*/)?python[\d.]*t?( |$)", re.IGNORECASE)
_SHUTS_AGENT_OUT = re.compile(r"\S+( -[bBdiOPqsuvx]+| -[WX] ?\S+)* -[bBdiOPqsuvx]*[IES]")


def was_deleted(server: Server) -> str | None:
    if (server.recording / RUN_FILE).exists():
        return None
    return f"{server.recording} was deleted during the run. Keep it, or record elsewhere with --out."


def agent_trouble(server: Server) -> str | None:
    """The reason that no process is being recorded, or None if one is."""
    milestones = Milestones(server.recording)
    milestones.refresh()
    refusals = milestones.named("unavailable")
    if milestones.pids - {mark["pid"] for mark in refusals}:
        return None
    return str(refusals[0]["reason"]) if refusals else NO_AGENT


def is_merely_slow(server: Server) -> bool:
    """Whether nothing is being recorded only because the server's Python has not started yet."""
    if agent_trouble(server) != NO_AGENT:
        return False
    for pid in server.tree.look():
        command = server.tree.seen[pid].command if pid in server.tree.seen else ""
        search_path = process_tree.environment_of(pid).get("PYTHONPATH", "").split(os.pathsep)
        if _PYTHON.match(command) and (_SHUTS_AGENT_OUT.match(command) or str(BOOT_FOLDER) not in search_path):
            return False
    return True


def saw_python(server: Server) -> bool:
    return any(_PYTHON.match(entry.command) for entry in server.tree.seen.values())
