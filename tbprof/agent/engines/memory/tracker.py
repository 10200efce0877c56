"""Drives memray's compiled core. Every use of its private names is in this file."""

from __future__ import annotations

import _signal
import os
import pathlib
import shlex
import sys
from _thread import allocate_lock
from collections.abc import Callable, Iterator
from functools import partial
from itertools import repeat
from types import ModuleType, SimpleNamespace
from typing import Any, NamedTuple, TypeVar

from tbprof.agent import native, threads
from tbprof.agent.atomic import in_one_go
from tbprof.agent.engines.engine import Unavailable
from tbprof.agent.imports import when_imported

T = TypeVar("T")
Frame = tuple[str, str, int]  # bare name, path, and the line that was running

_CORE = "memray._memray"
_SNAPSHOT_MILLISECONDS = 25
_BLOCK, _PAGE = 2**20, 2**12  # Python cuts its small objects from blocks of the first size
_TABLE_SIZES = [48 * 2**power for power in range(4, 15)]  # it keeps 48 bytes about each, in a table that doubles
_UNHOOK = partial(sys.setprofile, None)
_WHOLE_STACK = 2**31  # asking for a number of frames also keeps memray from hiding those that started it


class Allocation(NamedTuple):
    """All that one stack holds on one thread."""

    thread: int  # memray's number for it
    frames: list[Frame]  # innermost first
    retained: int
    peak: int
    in_blocks: bool  # what it retains is, at least in part, blocks for small objects


def are_blocks(size: int, allocations: int, *, is_mapped: bool) -> bool:
    """memray adds up all that a stack got from several allocators, under the name of any one of them."""
    blocks, rest = divmod(size, _BLOCK)
    if is_mapped:
        return blocks > 0 and (size == allocations * _BLOCK or size % _PAGE > 0)
    # A stack that needs a new block now and then has to enlarge Python's table of blocks too.
    return blocks > 0 and allocations == blocks + 1 and rest in _TABLE_SIZES


class Snapshot(NamedTuple):
    time: int  # since the first
    resident: int
    heap: int


def _stand_ins() -> dict[str, Any]:
    """memray would patch the program's `threading`, and import a third-party package to learn paths for its reports."""
    threading = SimpleNamespace(
        Lock=allocate_lock, Thread=type("Thread", (), {}), setprofile=lambda hook: None, _profile_hook=None
    )
    paths = SimpleNamespace(get_python_path_info=lambda: {"stdlib": "", "site_packages": [], "sys_path": []})
    return {"threading": threading, "memray.reporters.module_tools": paths}


def _with_modules(modules: dict[str, Any], work: Callable[[], T]) -> T:
    """Do `work` with `modules` in sys.modules. Only safe while the process has one thread."""
    displaced = {name: sys.modules[name] for name in modules if name in sys.modules}
    sys.modules.update(modules)
    try:
        return work()
    finally:
        for name in modules:
            del sys.modules[name]
        sys.modules.update(displaced)


def _load_core(own_folder: str) -> Any:
    """The package around the core imports third-party modules, of which the program may need other versions."""
    remedy = f"Run: {shlex.quote(sys.executable)} -m pip install 'memray>=1.21,<2'"
    for folder in filter(None, [own_folder, *(os.path.join(entry, "memray") for entry in sys.path)]):
        package = ModuleType("memray")
        package.__path__ = [folder]
        modules = {"memray": package, "threading": _stand_ins()["threading"]}
        try:
            core = _with_modules(modules, partial(native.load_extension, _CORE, [folder]))
        except ImportError as error:
            raise Unavailable(f"memray cannot be loaded in {native.this_python()}: {error}. {remedy}") from None
        if core is not None:
            if "buffered" not in core.FileDestination.__dataclass_fields__:
                raise Unavailable(f"{native.this_python()} has a memray that is too old. {remedy}")
            core.os, core.pathlib, core.sys = os, pathlib, sys  # the agent's, which the program cannot patch
            return core
    raise Unavailable(f"{native.this_python()} has no memray that is built for it. {remedy}")


class Tracker:
    def __init__(self, own_folder: str, *, small_objects: bool) -> None:
        self._core = _load_core(own_folder)
        self.small_objects = small_objects
        self._switch = self._core.greenlet_trace_function
        self._hook = partial(self._core.start_thread_trace, None, "call", None)
        self._running: Any = None

    def start(self, path: str) -> None:
        """Also in a forked child, where memray has dropped its parent's tracker."""
        core, stand_ins = self._core, _stand_ins()
        core.threading = stand_ins["threading"]
        make = partial(
            core.Tracker,
            destination=core.FileDestination(path, overwrite=True, compress_on_exit=False),
            file_format=core.FileFormat.AGGREGATED_ALLOCATIONS,
            memory_interval_ms=_SNAPSHOT_MILLISECONDS,
            trace_python_allocators=self.small_objects,
        )
        tracker = _with_modules(stand_ins, make)
        # memray starts a thread, and every signal is meant for one of the program's.
        mask = _signal.pthread_sigmask(_signal.SIG_BLOCK, _signal.valid_signals())
        try:
            self._running = tracker.__enter__()
        finally:
            _signal.pthread_sigmask(_signal.SIG_SETMASK, mask)

    def stop(self) -> None:
        """This is when memray writes its capture."""
        in_one_go(partial(self._running.__exit__, None, None, None))

    def renumber_thread(self, number: int | None, *, hook: bool = False, unhook: bool = False) -> int | None:
        """Give the calling thread this number, or a new one. Returns the old one, or None if memray lost its hook.

        memray takes this for a switch between two greenlets, each of which bears its number. It sets 8 kB aside for
        good for each number under which it sees a frame, so nothing is allocated between the hook and the switch.
        Never call this while hooks are suspended: memray would keep the frames on the stack after they have gone.
        """
        origin = SimpleNamespace()
        switch = partial(self._switch, "switch", (origin, SimpleNamespace(_memray_tid=number)))
        if hook or unhook:
            steps = (self._hook, switch) if hook else (switch, _UNHOOK)
            in_one_go(partial(list, map(partial.__call__, steps)))
        else:
            switch()
        return getattr(origin, "_memray_tid", None)

    def follow_greenlets(self) -> None:
        """Have memray read the stack afresh at each switch, and keep the thread's number: a new one would cost 8 kB.

        Hooks are suspended while greenlet tells of a switch, so this goes from there to memray through C alone.
        """
        same = SimpleNamespace()
        switches = map(self._switch, repeat("switch"), repeat((same, same)))
        # Looking `__call__` up makes the switch, and gives a function that takes any arguments.
        look_up = partial(next, map({None: "".format}.get, switches))
        on_switch = type("OnSwitch", (), {"__call__": property(look_up)})()

        def hook(greenlet: Any) -> None:
            sys.modules.setdefault(
                _CORE, self._core
            )  # by which memray finds its function, for threads that run already
            greenlet.settrace(on_switch)
            threads.on_start(partial(greenlet.settrace, on_switch))

        self._core.greenlet_trace_function = on_switch
        self._core.print_greenlet_warning = lambda: None
        when_imported("greenlet", hook)

    def read(self, path: str) -> tuple[Iterator[Allocation], list[Snapshot]]:
        reader = self._core.FileReader(path)
        taken = list(reader.get_memory_snapshots())
        snapshots = [Snapshot((one.time - taken[0].time) * 1_000_000, one.rss, one.heap) for one in taken]
        return self._allocations(reader), snapshots

    def _is_blocks(self, record: Any) -> bool:
        is_mapped = record.allocator == self._core.AllocatorType.MMAP
        return not self.small_objects and are_blocks(record.size, record.n_allocations, is_mapped=is_mapped)

    def _allocations(self, reader: Any) -> Iterator[Allocation]:
        """In the order in which the stacks first appeared, so that neighbours share most of their frames."""
        with reader:
            at_end = {(one.tid, one.stack_id): one for one in reader.get_leaked_allocation_records(False)}
            at_peak = {(one.tid, one.stack_id): one for one in reader.get_high_watermark_allocation_records(False)}
        for key in sorted(at_end.keys() | at_peak.keys()):
            retained, peak = at_end.pop(key, None), at_peak.pop(key, None)
            thread, _ = key
            frames = (retained or peak).stack_trace(_WHOLE_STACK)
            sizes = (retained.size if retained else 0, peak.size if peak else 0)
            yield Allocation(thread, frames, *sizes, retained is not None and self._is_blocks(retained))
