"""`tbprof memory`: the bytes that each line holds, at the end and at the peak."""

from __future__ import annotations

import os
from _thread import RLock
from typing import NamedTuple

from tbprof.agent import accounts, isolation, journal, labels, native, quiet, threads
from tbprof.agent.engines.engine import Engine, Settings
from tbprof.agent.engines.memory import footprint, held, stop_signals
from tbprof.agent.engines.memory.descriptors import Descriptors
from tbprof.agent.engines.memory.generations import Generations
from tbprof.agent.engines.memory.lanes import Lanes, Owner
from tbprof.agent.engines.memory.shortage import Shortage
from tbprof.agent.engines.memory.tracker import Tracker
from tbprof.agent.process import forks, usage
from tbprof.recording.own_code import OwnCode

_LONGEST_SHUTDOWN = 10 * 10**9
_HOOK_TAKEN = (
    "Another profiler took the profile hook in at least one thread. What was allocated there since is under "
    "(outside Python). Turn the other profiler off."
)


class _End(NamedTuple):
    time: int
    resident: int
    from_files: int
    tables: int = 0  # memray's own


def _scratch_file() -> str:
    """A file for memray's capture. On Linux it has no name, so it needs no permissions and a kill leaves nothing."""
    if hasattr(os, "memfd_create"):
        return f"/proc/self/fd/{os.memfd_create('tbprof-memory')}"
    return f"{journal.path()}.capture"


class MemoryEngine(Engine):
    def __init__(self, settings: Settings) -> None:
        self._tracker = Tracker(settings["memray"], small_objects=settings["small_objects"])
        self._tbprofs_group = settings["tbprofs_group"]
        self._own_code = OwnCode.imported_so_far(isolation.modules)
        self._generations = Generations()
        self._lanes = Lanes(self._tracker)
        self._tracking = False
        self._end: _End | None = None
        self._main_tag = labels.default_tag()  # as memray has it

    def start(self) -> None:
        labels.show_in_frames(self._generations.call_for)
        accounts.keep_with(self._generations)
        self._imports = labels.Activity("imports")
        self._descriptors = Descriptors()
        stop_signals.watch(self._stop_tracking, self._tbprofs_group)
        forks.count_engines_thread()
        self._tracker.follow_greenlets()
        self._begin()

    def _begin(self) -> None:
        self._lock, self._end = RLock(), None
        try:
            self._descriptors.keep_those_of(self._start_tracker)
        except (OSError, RuntimeError) as error:
            journal.note("memory", f"memray could not start in process {os.getpid()}: {error}.")
            return
        self._tracking = True
        self.shortage = Shortage(usage.resident_memory() or 0)
        self._main_tag = labels.default_tag()
        self._lanes.enter(Owner(threads.MAIN, self._main_tag))

    def _start_tracker(self) -> None:
        self._capture, self._began = _scratch_file(), quiet.now()
        self._from_files = footprint.resident_from_files()
        self._tracker.start(self._capture)

    def stop(self) -> None:
        """In a forked child, where memray has stopped by itself."""
        self._tracking, self._lock = False, RLock()
        self._descriptors.close_inherited()

    def restart_in_child(self) -> None:
        self.stop()
        self._generations.units.clear()
        self._lanes = Lanes(self._tracker)
        self._begin()

    def set_default_tag(self, tag: int) -> None:
        """Ask the main thread to switch tags itself, as memray can renumber only the thread that calls it."""
        native.extension.try_on_main_thread(self._follow_default_tag)

    def tick(self) -> None:
        if self._tracking and self._main_tag != labels.default_tag():
            self.set_default_tag(labels.default_tag())
        if self._tracking and self.shortage.is_near(usage.resident_memory() or 0):
            journal.note(
                "memory",
                f"Memory had nearly run out, so process {os.getpid()} saved what it held before it could be killed. "
                "What it allocated after that is not shown.",
            )
            self.finish()

    def _follow_default_tag(self) -> None:
        if self._tracking and self._main_tag != labels.default_tag():
            self._main_tag = labels.default_tag()
            self._lanes.enter(Owner(threads.MAIN, self._main_tag))

    def begin_thread(self) -> None:
        if self._tracking:
            self._lanes.enter(Owner(threads.current_role(), labels.BASE), is_new=True)

    def end_thread(self) -> None:
        if self._tracking:
            self._lanes.leave()

    def _stop_tracking(self) -> None:
        with self._lock:
            if self._tracking:
                self._tracking = False
                self._end = _End(quiet.now(), usage.resident_memory() or 0, footprint.resident_from_files())
                with_tables = footprint.malloc_in_use()
                self._tracker.stop()
                self._end = self._end._replace(tables=max(with_tables - footprint.malloc_in_use(), 0))
                self._descriptors.forget_closed()

    def finish(self) -> None:
        self._stop_tracking()
        if self._end is None:
            return
        if quiet.now() - self._end.time > _LONGEST_SHUTDOWN:
            journal.note(
                "memory",
                f"Process {os.getpid()} went on for {(quiet.now() - self._end.time) / 1e9:.0f} s after a signal to "
                "stop. Its memory is shown as it was at that signal.",
            )
        if self._lanes.lost_a_thread:
            journal.note("hook", _HOOK_TAKEN)
        end, self._end = self._end, None
        self._write(end)
        if not hasattr(os, "memfd_create"):
            os.unlink(self._capture)

    def _write(self, end: _End) -> None:
        tree, heap = held.HeldTree(self._imports.tag), 0
        allocations, snapshots = self._tracker.read(self._capture)
        for allocation in allocations:
            heap += allocation.retained
            if not self._own_code.is_at_work(allocation.frames):
                tree.add(self._lanes.owner(allocation.thread), allocation)
        journal.add("functions", rows=[(*function, 0) for function in tree.functions])
        journal.add(
            "held",
            nodes=list(tree.nodes),
            rows=tree.rows(),
            blocks=[(*key, size) for key, size in tree.blocks.items()],
            units=list(self._generations.units.items()),
            floor=held.floor(snapshots, self._began, end.time, heap),
            growth=(end.resident or snapshots[-1].resident) - snapshots[0].resident if snapshots else 0,
            from_files=max(end.from_files - self._from_files, 0),
            profiler=end.tables + heap - tree.retained,
            small_objects=self._tracker.small_objects,
            time=end.time,
        )


def create(settings: Settings) -> Engine:
    return MemoryEngine(settings)
