"""One stretch of recording in one process: its start, its heartbeat, its forks and its end.

A process can have any number of sessions, one after another. Any thread may start or stop one, under PROFILER.
"""

from __future__ import annotations

import _signal
import os
import sys
from _thread import RLock, allocate_lock, get_ident, start_new_thread
from collections.abc import Callable
from importlib import import_module
from typing import TypeVar

from tbprof.agent import accounts, garbage, install, journal, labels, quiet, threads
from tbprof.agent.engines.engine import Engine, Settings, Unavailable
from tbprof.agent.process import forks, signals, usage
from tbprof.agent.work import hanging, inflow, queries, queue_watch, unit, urls
from tbprof.recording import handshake, held_files
from tbprof.recording.writer import PROCESS

T = TypeVar("T")

TICK_SECONDS = 0.25
_ALL_SIGNALS = _signal.valid_signals()

running: Session | None = None
switching = RLock()  # held while a session starts late, or stops


def _forget_work() -> None:
    """What another session, or the parent process, had under way is not this one's."""
    unit.forget()
    garbage.forget()
    queries.forget()
    hanging.forget()
    urls.forget()
    queue_watch.forget()


class Session:
    def __init__(self, settings: Settings) -> None:
        """Does all the importing. Raises ImportError, with the remedy, if the engine cannot run here.

        `settings` has the `engine` with its own settings, and
        - `recording`: the folder to write to, or "" for none;
        - `children`: whether forked children record too;
        - `labels`: whether to make units of work;
        - `serving`: false for a running program that is no server, whose main thread does its work;
        - `port`: at launch, the one that the user waits for, or None;
        - `spool_size`, if tbprof is there to archive full spools;
        - `keep_urls`, to store what the slowest requests asked for.
        """
        self.settings = settings
        self.visits = 0  # the blocks that are open
        self.engine: Engine = import_module(f"tbprof.agent.engines.{settings['engine']}.engine").create(settings)
        self._recording: str = settings["recording"]
        self._reset()

    def _reset(self) -> None:
        self._pid = os.getpid()
        self._finished = False
        self._lock = RLock()
        self._finishing = RLock()
        self._until_finished = allocate_lock()
        self._until_finished.acquire()
        self._heartbeat = 0
        self._search_path: list[str] = []
        self._resident: list[tuple[int, int]] = []

    def start_at_launch(self, signal_mask: set[int]) -> None:
        """Call with the fatal signals blocked. `signal_mask` is the one to go back to."""
        token = labels.enter(labels.PROFILER)
        try:
            self.start(at_launch=True)
        finally:
            signals.let_in(signal_mask)
            labels.leave(token)

    def start(self, *, at_launch: bool) -> None:
        global running
        running = self
        # In a running program, other threads begin units as soon as the first hook is in.
        if not at_launch:
            labels.ready = self.settings.get("serving", True)
            labels.describe_all()
        install.connect(self, self.settings, at_launch=at_launch)
        urls.wanted = self.settings.get("keep_urls", False)
        if self.settings["labels"]:
            queue_watch.start()
        if not at_launch:
            threads.describe_running()
        # On a busy machine, the first beat can come before the engine has started.
        with self._lock:
            self._open()
            self.engine.start()
            labels.tell_engine(self.engine.set_default_tag, self.engine.catch_up)
            self._describe_engine()

    def _describe_engine(self) -> None:
        journal.add("engine", knows=sorted(self.engine.knows))

    def _open(self) -> None:
        journal.add_thread((threads.main_thread_id(), threads.MAIN))
        if self._recording:
            handshake.announce(self._recording, self._pid)
            held_files.hold(journal.path())
            signals.begin_process()
        # A thread starts with its parent's mask, and every signal is meant for one of the program's threads.
        mask = _signal.pthread_sigmask(_signal.SIG_BLOCK, _ALL_SIGNALS)
        try:
            self._heartbeat = start_new_thread(self._beat, ())
        finally:
            _signal.pthread_sigmask(_signal.SIG_SETMASK, mask)

    def hold_files(self) -> None:
        """The process is about to give up root."""
        if not self._finished:
            for path in (*journal.files(), *handshake.files_of(self._recording, self._pid)):
                held_files.hold(path)

    def go_on_in_child(self, stays: bool) -> None:
        """`stays` is false in a child that is about to exec."""
        global switching
        stays = stays and self.settings["children"] and not self._finished
        if stays and not os.access(self._recording, os.W_OK, effective_ids=True):
            stays = False
            journal.note_in_parents_file(
                "unprofiled",
                f"The children of process {self._pid} ran unprofiled: it had become user {os.geteuid()}, who may not "
                "write to the recording. Run tbprof as that user.",
            )
        switching = RLock()  # another of the parent's threads may have held it
        held_files.release_all()
        self._reset()
        _forget_work()
        threads.become_main()
        if not stays:
            self._finished = True
            self.engine.stop()
            self._step_aside()
            return
        journal.begin(self._recording, accounts.SPLIT, spool_size=self.settings.get("spool_size", 0), forked=True)
        labels.describe_all()
        self.engine.restart_in_child()
        self._describe_engine()
        self._open()

    def _beat(self) -> None:
        labels.enter(labels.PROFILER)
        while not inflow.wait_and_look(self._until_finished, TICK_SECONDS):
            signals.die_if_signalled()
            if self._recording and handshake.is_asked(self._recording, self._pid):
                self.stop("asked")
            with self._lock:
                if not self._finished:
                    if self._recording:
                        held_files.hold(journal.path())  # again, if the program has closed every descriptor
                    self._guarded(self.engine.tick)
                    self._read_resident_memory()
                    self._drain()
                    if journal.step_is_due():
                        self._guarded(hanging.look)
                        self._guarded(self.engine.checkpoint)
                        self._end_step()
                    journal.flush()
            for chore in install.chores:
                self._guarded(chore)
            forks.remove_warning_filter()

    def _read_resident_memory(self) -> None:
        if PROCESS in self.engine.knows and (size := usage.resident_memory()) is not None:
            self._resident.append((quiet.now(), size))

    def _end_step(self) -> None:
        if self._resident:
            journal.add("resident", rows=self._resident)
            self._resident = []
        queries.write()
        urls.write()
        journal.end_step()

    def _drain(self) -> None:
        if self._search_path != sys.path:
            self._search_path = list(sys.path)
            journal.add("search_path", folders=[folder for folder in self._search_path if isinstance(folder, str)])
        garbage.drain()
        queries.drain()
        queue_watch.drain(last=self._finished)

    @property
    def is_recording(self) -> bool:
        return not self._finished

    def after_checkpoint(self, read: Callable[[], T]) -> T:
        """Put all that has been measured so far in the journal, and call `read` before any more is."""
        with self._lock:
            if not self._finished:
                self._guarded(self.engine.checkpoint)
                self._drain()
                queue_watch.drain(last=True)
                journal.flush()
            return read()

    def _guarded(self, step: Callable[[], None]) -> None:
        """A fault of ours goes to the report, never to the program."""
        try:
            step()
        except Exception as error:
            journal.note(
                "fault", f"The profile of process {self._pid} is incomplete, as tbprof failed: {type(error).__name__}"
            )

    def finish(self, how: str) -> None:
        """Save the profile, as the process is about to end. Call it as often as you like."""
        if os.getpid() != self._pid:  # forked by C code, without the fork handlers
            return
        with self._finishing:
            if self._finished:
                return
            if self._recording:
                # Before the other lock, which the heartbeat may hold for a long checkpoint.
                handshake.begin_saving(self._recording, self._pid)
            try:
                with self._lock:
                    self._save(how)
            finally:
                if self._recording:
                    handshake.withdraw(self._recording, self._pid)

    def _save(self, how: str) -> None:
        self._finished = True
        self._until_finished.release()
        if not self._recording:
            self.engine.stop()
            return
        ended, cpu, peak = quiet.now(), usage.cpu_time(), usage.peak_memory()
        self._read_resident_memory()
        self._guarded(hanging.look)
        unit.cut_short()
        journal.end_units()
        if get_ident() != self._heartbeat:
            self.engine.end_thread()
        self._guarded(self.engine.finish)
        self._drain()
        self._end_step()
        journal.add("end", how=how, time=ended, cpu=cpu, memory=peak)
        journal.flush()
        journal.drop_rows()

    def stop(self, how: str = "stopped") -> None:
        """Save the profile, and leave the program to go on as it did before. Call it as often as you like."""
        token = labels.enter(labels.PROFILER)
        try:
            self.finish(how)
            with switching:
                if running is self:
                    self._guarded(self.engine.release)
                    held_files.release_all()
                    self._step_aside()
        finally:
            labels.leave(token)

    def _step_aside(self) -> None:
        global running
        queue_watch.stop()
        install.disconnect()
        journal.abandon()
        running = None


def start(settings: Settings) -> Session:
    """Begin a session in a program that is running."""
    with switching:
        if running is not None:
            raise Unavailable("tbprof is recording this process already.")
        _forget_work()
        journal.begin(settings["recording"], accounts.SPLIT, spool_size=settings.get("spool_size", 0))
        try:
            session = Session(settings)
            if not session.engine.starts_late:
                raise Unavailable("this mode must start with the program. Launch the program with tbprof.")
            session.start(at_launch=False)
        except BaseException:
            journal.abandon()
            if running is not None:
                running.stop()
            raise
        return session
