"""The agent's life in one process: boot, heartbeat, fork and finish."""

from __future__ import annotations

import _signal
import os
import sys
from _thread import RLock, allocate_lock, get_ident, start_new_thread
from collections.abc import Callable
from functools import partial
from importlib import import_module

from tbprof.agent import accounts, garbage, imports, journal, labels, quiet, threads
from tbprof.agent.engines.engine import Engine, Settings
from tbprof.agent.engines.functions import PACKAGE_FOLDER
from tbprof.agent.integrations import greenlets, notebooks, readiness, registry
from tbprof.agent.process import audits, endings, forks, privileges, signals, usage
from tbprof.agent.work import asgi, inflow, queries, queue_watch, unit, wsgi
from tbprof.recording import handshake, held_files

TICK_SECONDS = 0.25
_RESIDENT_BATCH = 8  # so that an idle server does not write on every tick


class Session:
    """Kept at `sys._tbprof`, where tbprof.middleware and tbprof.profiler find it."""

    serve_wsgi = staticmethod(wsgi.serve_once)
    serve_asgi = staticmethod(asgi.serve_once)
    enter_profiler_work = staticmethod(partial(labels.enter, labels.PROFILER))
    leave_profiler_work = staticmethod(labels.leave)

    def __init__(self, settings: Settings, engine: Engine) -> None:
        self._settings = settings
        self._engine = engine
        self._recording: str = settings["recording"]
        self._search_path: list[str] = []
        self._readiness = readiness.Readiness(settings["port"], children=settings["children"])
        self.takes_events: bool = settings["labels"]
        self._reset()

    def add_event(self, row: journal.Row) -> None:
        # With no heartbeat to write them, they would pile up.
        if not self._finished:
            journal.add_event(row)

    def _reset(self) -> None:
        self._pid = os.getpid()
        self._finished = False
        self._lock = RLock()
        self._finishing = RLock()
        self._until_finished = allocate_lock()
        self._until_finished.acquire()
        self._heartbeat = 0
        self._resident: list[tuple[int, int]] = []

    def begin(self, signal_mask: set[int]) -> None:
        """Call with the fatal signals blocked. `signal_mask` is the one to go back to."""
        token = labels.enter(labels.PROFILER)
        try:
            sys._tbprof = self  # type: ignore[attr-defined]
            self._install_hooks()
            # On a busy machine, the first beat can come before the engine has started.
            with self._lock:
                self._open()
                self._engine.start()
        finally:
            signals.let_in(signal_mask)
            labels.leave(token)

    def _install_hooks(self) -> None:
        engine = self._engine
        self._readiness.install()
        notebooks.install()
        if self._settings["engine"] in ("yappi", "tracer"):
            queries.enable()
        registry.install(self._settings["labels"])
        if self._settings["labels"]:
            queue_watch.start()
        if self._settings["engine"] != "off":
            greenlets.install(engine.switch_greenlet)
            labels.tell_engine(engine.set_default_tag, engine.catch_up)
            threads.on_start(engine.begin_thread)
            threads.on_end(engine.end_thread)
            threads.watch()
            garbage.watch()
            audits.watch()
        endings.watch(self.finish)
        forks.watch(self._in_child)
        privileges.watch(self._hold_files)
        imports.offer_own_package(PACKAGE_FOLDER)
        imports.watch()

    def _open(self) -> None:
        journal.add_thread((quiet.thread_id(), threads.MAIN))
        handshake.announce(self._recording, self._pid)
        held_files.hold(journal.path())
        signals.begin_process()
        # A thread starts with its parent's mask, and every signal is meant for one of the program's threads.
        mask = _signal.pthread_sigmask(_signal.SIG_BLOCK, _signal.valid_signals())
        try:
            self._heartbeat = start_new_thread(self._beat, ())
        finally:
            _signal.pthread_sigmask(_signal.SIG_SETMASK, mask)

    def _hold_files(self) -> None:
        if not self._finished:
            for path in (journal.path(), *handshake.files_of(self._recording, self._pid)):
                held_files.hold(path)

    def _in_child(self, stays: bool) -> None:
        stays = stays and self._settings["children"] and not self._finished
        if stays and not os.access(self._recording, os.W_OK, effective_ids=True):
            stays = False
            journal.note_in_parents_file(
                "unprofiled",
                f"The children of process {self._pid} ran unprofiled: it had become user {os.geteuid()}, who may not "
                "write to the recording. Run tbprof as that user.",
            )
        held_files.release_all()
        self._reset()
        unit.forget()
        garbage.forget()
        queries.forget()
        queue_watch.forget()
        if not stays:
            self._finished = True
            self._engine.stop()
            journal.abandon()
            return
        journal.begin(self._recording, accounts.SPLIT, forked=True)
        labels.describe_all()
        threads.become_main()
        self._engine.restart_in_child()
        self._search_path = []
        self._open()

    def _beat(self) -> None:
        labels.enter(labels.PROFILER)
        while not inflow.wait_and_look(self._until_finished, TICK_SECONDS):
            signals.die_if_signalled()
            if handshake.is_asked(self._recording, self._pid):
                self.finish("asked")
            with self._lock:
                if not self._finished:
                    held_files.hold(journal.path())  # again, if the program has closed every descriptor
                    self._guarded(self._engine.tick)
                    self._add_resident_memory(_RESIDENT_BATCH)
                    self._flush()
            self._guarded(self._readiness.tick)
            forks.remove_warning_filter()

    def _add_resident_memory(self, batch: int) -> None:
        if self._settings["engine"] != "off" and (size := usage.resident_memory()) is not None:
            self._resident.append((quiet.now(), size))
        if len(self._resident) >= batch:
            journal.add("resident", rows=self._resident)
            self._resident = []

    def _flush(self) -> None:
        if self._search_path != sys.path:
            self._search_path = list(sys.path)
            journal.add("search_path", folders=[folder for folder in self._search_path if isinstance(folder, str)])
        garbage.drain()
        queries.drain(last=self._finished)
        queue_watch.drain(last=self._finished)
        journal.flush()

    def _guarded(self, step: Callable[[], None]) -> None:
        """A fault of ours goes to the report, never to the program."""
        try:
            step()
        except Exception as error:
            journal.note(
                "fault", f"The profile of process {self._pid} is incomplete, as tbprof failed: {type(error).__name__}"
            )

    def finish(self, how: str) -> None:
        """Call under PROFILER, on any thread, as often as you like."""
        if os.getpid() != self._pid:  # forked by C code, without the fork handlers
            return
        with self._finishing:
            if self._finished:
                return
            # Before the other lock, which the heartbeat may hold for a long checkpoint.
            handshake.begin_saving(self._recording, self._pid)
            try:
                with self._lock:
                    self._save(how)
            finally:
                handshake.withdraw(self._recording, self._pid)

    def _save(self, how: str) -> None:
        self._finished = True
        self._until_finished.release()
        ended, cpu, peak = quiet.now(), usage.cpu_time(), usage.peak_memory()
        self._add_resident_memory(1)
        unit.cut_short()
        journal.end_units()
        if get_ident() != self._heartbeat:
            self._engine.end_thread()
        self._guarded(self._engine.finish)
        self._flush()
        journal.add("end", how=how, time=ended, cpu=cpu, memory=peak)
        journal.flush()


def create(settings: Settings) -> Session:
    """Does all the importing. Raises ImportError, with the remedy, if the mode cannot run here."""
    return Session(settings, import_module(f"tbprof.agent.engines.{settings['engine']}.engine").create(settings))
