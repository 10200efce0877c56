"""The tables of processes and of threads."""

import textwrap

from tbprof.analysis.overview import by_thread_role
from tbprof.model import Process, Profile
from tbprof.render.style import Style
from tbprof.render.table import amount, duration, size, table

_COMMAND_WIDTH = 160


def _state(process: Process, live: bool) -> str:
    if not process.profiled:
        return "no"
    return "yes" if process.complete else "running" if live else "cut off"


def processes(profile: Profile, style: Style, top: int) -> list[str]:
    if not profile.processes:
        return []
    ranked = sorted(profile.processes, key=lambda process: -(process.cpu or 0))
    cells = [
        (
            *(process.pid, process.parent, duration(process.cpu), size(process.peak_memory)),
            _state(process, profile.live),
            textwrap.shorten(process.command, _COMMAND_WIDTH, placeholder=" ..."),
        )
        for process in ranked[:top]
    ]
    headings = ("pid", "parent", "cpu", "peak memory", "profiled", "command")
    more = [f"... and {len(ranked) - top} more [see --json]"] if len(ranked) > top else []
    return [style.heading("Processes", "with the profiler's own share"), table(headings, cells, "rrrrll"), *more]


def threads(profile: Profile, style: Style, top: int) -> list[str]:
    rows = by_thread_role(profile)
    if not rows:
        return []
    measures = (profile.clocks or profile.measures) if profile.calls else ()
    cells = [(row.threads or None, *(amount(name, row.own[name]) for name in measures), row.role) for row in rows[:top]]
    more = [f"... and {len(rows) - top} more [see --json]"] if len(rows) > top else []
    return [
        style.heading("Threads by role"),
        table(("threads", *measures, "role"), cells, "r" * (1 + len(measures)) + "l"),
        *more,
    ]
