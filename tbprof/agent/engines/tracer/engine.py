"""`tbprof both`: drives the C tracer, and saves its tree as the server runs."""

from __future__ import annotations

import shlex
import sys
from _thread import LockType, allocate_lock
from _weakref import ref
from functools import partial
from typing import Any

from tbprof.agent import journal, labels, native, quiet, threads
from tbprof.agent.atomic import in_one_go
from tbprof.agent.engines.engine import HOOK_TAKEN, Engine, Settings, Unavailable, this_python
from tbprof.agent.engines.functions import CO_ASYNC, FunctionTable, suspended_frames
from tbprof.agent.engines.tracer.cost import TracerCost

CHECKPOINT_NANOSECONDS = 2 * 10**9
_HEAVY_BACKLOG = 10_000  # new stacks, which hold the GIL for some 40 ms as they are saved
_CATCH_UP_SECONDS = 5  # bounded, as a finalizer on the heartbeat thread could need a lock that the main thread holds
_TOOL_IDS = (4, 3)  # those that no kind of tool has a claim to, so the program's own cProfile or debugger still works


def _clock_source(tracer: Any) -> int:
    """The processor's counter is the cheapest clock, where the kernel itself has found it steady enough to use."""
    try:
        with open("/sys/devices/system/clocksource/clocksource0/current_clocksource", "rb") as file:
            steady = file.read().strip() == b"tsc"
    except OSError:
        steady = False
    return int(tracer.SOURCE_TSC if steady else tracer.SOURCE_MONOTONIC)


class MonitoringHooks:
    """Python 3.12 and later: one set of callbacks covers every thread, whoever started it."""

    def __init__(self, tracer: Any, builtins: bool) -> None:
        self._monitoring = monitoring = sys.modules["sys"].monitoring
        free = [tool for tool in _TOOL_IDS if monitoring.get_tool(tool) is None]
        if not free:
            raise Unavailable("other tools hold sys.monitoring's spare ids. Turn one off, or use `tbprof wall`.")
        self._tool, self._events = free[0], 0
        monitoring.use_tool_id(self._tool, "tbprof")
        for name, callback in tracer.callbacks.items():
            if builtins or name.startswith("PY_"):
                event = getattr(monitoring.events, name)
                monitoring.register_callback(self._tool, event, callback)
                self._events |= event

    def attach(self) -> None:
        self._monitoring.set_events(self._tool, self._events)

    def attach_thread(self) -> None:
        pass

    def detach(self) -> None:
        self._monitoring.set_events(self._tool, 0)

    def thread_is_hooked(self) -> bool:
        return True


class ProfileHooks:
    def __init__(self, tracer: Any, builtins: bool) -> None:
        self.attach = self.attach_thread = partial(in_one_go, partial(tracer.hook_thread, builtins))
        self.thread_is_hooked = partial(tracer.thread_is_hooked)

    def detach(self) -> None:
        if self.thread_is_hooked():
            in_one_go(partial(sys.setprofile, None))


def hooks_for(tracer: Any, builtins: bool) -> MonitoringHooks | ProfileHooks:
    return (MonitoringHooks if sys.version_info >= (3, 12) else ProfileHooks)(tracer, builtins)


class TracerEngine(Engine):
    def __init__(self, tracer: Any, builtins: bool, max_stacks: int) -> None:
        self._tracer = tracer
        self._max_stacks = max_stacks
        self._hooks = hooks_for(tracer, builtins)
        self._greenlets: dict[int, tuple[ref[Any], object]] = {}

    def start(self) -> None:
        source = _clock_source(self._tracer)
        self._tracer.start(labels.variable, labels.PROFILER, threads.current_role, self._max_stacks, source)
        self._cost = TracerCost(self._tracer)
        self._hooks.attach()
        self._cost.measure()
        self.set_default_tag(labels.default_tag())
        self.restart_in_child()

    def stop(self) -> None:
        self._tracer.stop()
        self._hooks.detach()

    def restart_in_child(self) -> None:
        self._tracer.reset()
        self._functions = FunctionTable()
        self._roles: list[str] = []
        self._saved_at = quiet.now()
        self._saved_stacks = self._tracer.count_stacks()
        self._catching_up: LockType | None = None
        self._saved_cost: dict[str, tuple[float, float]] = {}
        self._saw_coroutine = self._hook_taken = self._said_full = False

    def set_default_tag(self, tag: int) -> None:
        self._tracer.set_default_tag(tag)

    def begin_thread(self) -> None:
        self._hooks.attach_thread()

    def end_thread(self) -> None:
        if not self._hooks.thread_is_hooked():
            self._hook_taken = True

    def switch_greenlet(self, origin: Any, target: Any) -> None:
        owner, stack = self._greenlets.pop(id(target), (None, None))
        left = self._tracer.swap_stack(stack if owner is not None and owner() is target else None)
        if not origin.dead:
            self._greenlets[id(origin)] = (ref(origin), left)

    def tick(self) -> None:
        waiter, self._catching_up = self._catching_up, None
        if waiter:
            try:
                self._save([])
                journal.flush()
            finally:
                waiter.release()
        elif quiet.now() - self._saved_at >= CHECKPOINT_NANOSECONDS:
            self._save([])

    def catch_up(self) -> None:
        if not threads.on_main_thread() or self._tracer.count_stacks() - self._saved_stacks < _HEAVY_BACKLOG:
            return
        # The heartbeat does the saving. On this thread, a Ctrl-C could cut it off halfway.
        waiter = allocate_lock()
        waiter.acquire()
        self._catching_up = waiter
        waiter.acquire(timeout=_CATCH_UP_SECONDS)

    def finish(self) -> None:
        taken = self._hook_taken
        self.stop()
        self._save([])
        if self._saw_coroutine:
            self._save(suspended_frames())
        if taken:
            journal.note("hook", HOOK_TAKEN)

    def _save(self, suspended: list[Any]) -> None:
        stacks = self._tracer.count_stacks()
        fresh, costs, running, past_cap = self._tracer.checkpoint(suspended)
        self._saved_at = quiet.now()
        nodes = []
        for parent, function, tag, role in fresh:
            self._roles.append(role or self._roles[parent])
            nodes.append((parent, self._functions.number(function), tag, self._roles[-1]))
            self._saw_coroutine = self._saw_coroutine or bool(getattr(function, "co_flags", 0) & CO_ASYNC)
        self._functions.describe_new()
        if (cost := self._cost.per_call()) != self._saved_cost:
            self._saved_cost = cost
            journal.add("calibration", **cost)
        journal.add("stacks", nodes=nodes, costs=costs, running=running, time=self._saved_at)
        self._saved_stacks = stacks
        if past_cap and not self._said_full:
            self._said_full = True
            journal.note(
                "cap",
                f"The limit of {self._max_stacks:,} distinct stacks was reached (--max-stacks). Calls on further "
                "stacks are counted, without their callers, and their time goes to the last caller that fitted.",
            )


def create(settings: Settings) -> Engine:
    if "t" in sys.abiflags:
        raise Unavailable(f"{this_python()} is free-threaded, and the tracer needs the GIL. Use a standard build.")
    tracer = native.extension
    if tracer is None:
        raise Unavailable(
            f"tbprof's C tracer is not built for {this_python()}. With a C compiler and Python's headers at hand, run "
            f"`{shlex.quote(sys.executable)} -m pip install .` in tbprof's checkout, or use `tbprof wall`."
        )
    return TracerEngine(tracer, settings["builtins"], settings["max_stacks"])
