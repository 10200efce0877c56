"""What is done once for a process: import hooks, integrations, and the watches on threads, forks and endings.

Sessions come and go. Between two of them every patch is taken out again, so the program runs as it did before.
"""

from __future__ import annotations

import atexit
from collections.abc import Callable
from typing import Any, Protocol

from tbprof.agent import garbage, imports, labels, patching, threads
from tbprof.agent.engines.engine import Engine, Settings, Unavailable
from tbprof.agent.engines.functions import PACKAGE_FOLDER
from tbprof.agent.integrations import greenlets, notebooks, readiness, registry
from tbprof.agent.process import audits, endings, forks, privileges
from tbprof.agent.work import queries
from tbprof.recording.writer import PROCESS, STATEMENTS


class Listener(Protocol):
    """The running session, as the hooks see it."""

    engine: Engine

    def finish(self, how: str) -> None: ...
    def go_on_in_child(self, stays: bool) -> None: ...
    def hold_files(self) -> None: ...


class _Nobody:
    engine = Engine()

    def finish(self, how: str) -> None:
        pass

    def go_on_in_child(self, stays: bool) -> None:
        pass

    def hold_files(self) -> None:
        pass


chores: list[Callable[[], None]] = []  # for the heartbeat
_NOBODY = _Nobody()
_listener: Listener = _NOBODY
_installed_for: frozenset[str] | None = None  # the first engine's `knows`


def _finish(how: str) -> None:
    _listener.finish(how)


def _switch_greenlet(origin: Any, target: Any) -> None:
    _listener.engine.switch_greenlet(origin, target)


def _hook_the_launch(settings: Settings) -> None:
    """These must be there before the program starts, and on its main thread."""
    watch = readiness.Readiness(settings["port"], children=settings["children"])
    watch.install()
    chores.append(watch.tick)
    notebooks.install()
    if PROCESS in _listener.engine.knows:
        audits.watch()
    endings.watch(_finish)
    privileges.watch(lambda: _listener.hold_files())


def _hook_a_running_program() -> None:
    patching.keep_undoable()
    threads.find_main_thread()
    atexit.register(patching.notify, _finish, "exit")


def _hook_once(settings: Settings, knows: frozenset[str], at_launch: bool) -> None:
    if at_launch:
        _hook_the_launch(settings)
    else:
        _hook_a_running_program()
    if STATEMENTS in knows:
        queries.enable()
    registry.install(settings["labels"])
    if PROCESS in knows:
        greenlets.install(_switch_greenlet)
        threads.on_start(lambda: _listener.engine.begin_thread())
        threads.on_end(lambda: _listener.engine.end_thread())
        threads.watch()
    forks.watch(lambda stays: _listener.go_on_in_child(stays))
    imports.offer_own_package(PACKAGE_FOLDER)
    imports.watch()


def connect(listener: Listener, settings: Settings, *, at_launch: bool) -> None:
    """Have the hooks report to `listener`. Call under PROFILER."""
    global _listener, _installed_for
    engine = listener.engine
    if _installed_for is not None and STATEMENTS in engine.knows - _installed_for:
        raise Unavailable("tbprof launched this process in a mode that counts no calls. Launch it with `tbprof both`.")
    _listener = listener
    forks.has_heartbeat = True
    if _installed_for is None:
        _installed_for = engine.knows
        _hook_once(settings, engine.knows, at_launch)
    else:
        patching.redo()
        imports.catch_up()
    greenlets.resume()
    if PROCESS in engine.knows:
        garbage.watch()


def disconnect() -> None:
    """Call under PROFILER."""
    global _listener
    _listener = _NOBODY
    forks.has_heartbeat = False
    labels.tell_engine(_NOBODY.engine.set_default_tag, _NOBODY.engine.catch_up)
    garbage.stop()
    greenlets.pause()
    patching.undo()
