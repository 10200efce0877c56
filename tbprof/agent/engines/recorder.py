"""What the engines that feed the C recorder have in common: its settings, and saving its figures."""

from __future__ import annotations

from typing import Any

from tbprof.agent import journal, labels, native, threads
from tbprof.agent.engines import functions

TIMES = ("wall", "waited", "awaiting", "overlap", "gil", "gc", "core", "queue", "tracing")

Checkpoint = dict[str, list[Any]]

extension = native.extension


def _clock_source() -> int:
    """The processor's counter is the cheapest clock, where the kernel itself has found it steady enough to use."""
    try:
        with open("/sys/devices/system/clocksource/clocksource0/current_clocksource", "rb") as file:
            steady = file.read().strip() == b"tsc"
    except OSError:
        steady = False
    return int(extension.SOURCE_TSC if steady else extension.SOURCE_MONOTONIC)


def settings(max_stacks: int) -> dict[str, Any]:
    """The keywords that every source's start takes."""
    return {
        "label_variable": labels.variable,
        "profiler_tag": labels.PROFILER,
        "startup_tag": labels.STARTUP,
        "package_folder": functions.PACKAGE_FOLDER,
        "max_stacks": max_stacks,
        "clock_source": _clock_source(),
    }


def save_functions(taken: Checkpoint) -> None:
    if taken["functions"]:
        journal.add("functions", rows=taken["functions"])


def save_stacks(taken: Checkpoint, now: int, **more: object) -> None:
    tree = {name: taken[name] for name in ("nodes", "costs", "sites", "running")}
    journal.add("stacks", columns=("calls", "entries", *TIMES), **tree, **more, time=now)
    if taken["kept_units"]:
        journal.add("kept_units", columns=TIMES, units=taken["kept_units"])
    if holders := taken["gil_holders"]:
        rows = [(tag, role, held_by, by_role or threads.FOREIGN, time) for tag, role, held_by, by_role, time in holders]
        journal.add("gil_holders", rows=rows)
    if stalls := taken["stalls"]:
        journal.add("stalls", rows=[(node, thread, now - age, length) for node, thread, age, length in stalls])
