"""Sends events to the run that is profiling this process, and to the program's own trace file."""

from __future__ import annotations

import atexit
import os
import sys
import threading

from tbprof.markers import run, trace_file
from tbprof.markers.run import Row, unseen
from tbprof.markers.totals import Totals
from tbprof.markers.trace_file import TraceFile
from tbprof.recording.clock import monotonic_ns
from tbprof.recording.masking import thread_names

MAX_PENDING = 5000
DEFAULT_FILENAME = "profile.json"


class _ThisThread(threading.local):
    def __init__(self) -> None:
        self.id = threading.get_native_id()
        self.open_spans: list[object] = []
        self.named_in: TraceFile | None = None


def _thread_name() -> str:
    thread = threading.current_thread()
    if thread is threading.main_thread():
        return "MainThread"
    return thread_names.typed_part(thread.name) or "Thread"


class Recorder:
    def __init__(self) -> None:
        self.continuous = True
        self.period = 1.0
        self.began = 0  # what started before this moment is the parent process's
        self.on = run.add_event is not None
        self._state: str | None = None
        self._configured = False
        self._file: TraceFile | None = None
        self._most_pending = MAX_PENDING
        self._start_afresh()
        atexit.register(self._at_exit)
        os.register_at_fork(before=self._before_fork, after_in_parent=self._in_parent, after_in_child=self._in_child)

    def _start_afresh(self) -> None:
        # Re-entrant, because a signal handler or a finalizer may record in the middle of anything.
        self.lock = threading.RLock()
        self.this_thread = _ThisThread()
        self._totals = Totals()
        self._pending: list[tuple[Row, bool]] = []
        self._named_in: TraceFile | None = None
        self._writing = False
        self._fault: OSError | None = None
        self._timer: threading.Thread | None = None
        self._hurry = threading.Event()

    def configure(self, filename: str | None, period: float, continuous: bool) -> None:
        if filename is not None:
            self._use_file(filename)
        self.period, self.continuous, self._configured = period, continuous, True

    def _use_file(self, filename: str | None) -> None:
        """Switch to this trace file. With no name, keep the current file, or start the default one."""
        with self.lock:
            old = self._file
            if old is not None and filename is None:
                return
            path = os.path.abspath(filename or DEFAULT_FILENAME)
            if old is not None and path == old.path and not old.finished:
                return
            # Try the new file before closing the old one, so that a bad path changes nothing.
            os.close(os.open(path, os.O_RDWR | os.O_CREAT, 0o666))
            self._write(close=self._is_last_writer())
            self._file = self._named_in = TraceFile(path)

    def set_state(self, state: str) -> None:
        with self.lock:
            if state == "run":
                self._use_file(None)
            self._state, self.on = state, state == "run"
            if self.continuous:
                self._write()

    def pause(self) -> None:
        self.on = False

    def resume(self) -> None:
        with self.lock:
            if self._state is None and self._configured:  # as in MXNet, where resume() also starts the profiler
                self.set_state("run")
            self.on = self._state == "run" or (self._state is None and run.add_event is not None)

    def add(self, row: Row, *, nested: bool = True) -> None:
        if run.add_event is not None:
            run.add_event(row)
        if self._state != "run":
            return
        with self.lock:
            thread = self.this_thread
            if self._named_in is not self._file:
                self._named_in = self._file
                self._pending.append((("process", "", 0, 0, 0, "", 0, ""), True))
            if thread.named_in is not self._file:
                thread.named_in = self._file
                self._pending.append((("thread", _thread_name(), thread.id, 0, 0, "", 0, ""), True))
            self._pending.append((row, nested))
            self._totals.add(row)
            if len(self._pending) >= self._most_pending:
                self._write()
            elif self.continuous and self._timer is None:
                self._start_timer()

    def dump(self, *, finished: bool) -> None:
        with self.lock:
            self._use_file(None)
            self._write(close=finished)
            fault, self._fault = self._fault, None
        if fault is not None:
            raise OSError(fault.errno, f"events are missing from the trace: {fault.strerror}", fault.filename)

    def describe(self, *, as_json: bool, sort_by: str, ascending: bool, reset: bool) -> str:
        with self.lock:
            text = (self._totals.as_json if as_json else self._totals.as_table)(sort_by, ascending)
            if reset:
                self._totals = Totals()
        return text

    def _write(self, *, close: bool = False) -> None:
        """Call with the lock held. An error is saved for `dump` to raise, and never hits the code being timed."""
        if self._file is None or self._writing or not (self._pending or close):
            return
        self._writing = True
        try:
            pending, self._pending, pid = self._pending, [], os.getpid()
            self._file.append([trace_file.encode(row, pid, nested) for row, nested in pending], close=close)
        except OSError as fault:
            self._fault = OSError(fault.errno, fault.strerror, self._file.path)
        finally:
            self._writing = False

    def _start_timer(self) -> None:
        """Start a thread that writes once and ends, so that an idle program has no extra thread."""
        self._hurry = threading.Event()
        self._timer = threading.Thread(
            target=self._write_later, args=[self._hurry], name="tbprof.profiler", daemon=True
        )
        try:
            self._timer.start()
        except RuntimeError:  # the interpreter is shutting down, or is out of threads
            self._timer = None
            self._write()

    @unseen
    def _write_later(self, hurry: threading.Event) -> None:
        hurry.wait(min(self.period, threading.TIMEOUT_MAX))
        with self.lock:
            self._timer = None
            self._write()

    def _is_last_writer(self) -> bool:
        """Whether this process should write the closing bracket. A worker leaves that to its parent, but a daemon
        cannot.
        """
        return self._file is not None and self._file.creator != os.getppid()

    @unseen
    def _at_exit(self) -> None:
        with self.lock:
            # Exit handlers that were registered earlier run later, and may still record.
            self._most_pending = 1
            self._write(close=self._is_last_writer())
        if self._fault is not None:
            print(f"tbprof.profiler: events are missing from the trace: {self._fault}", file=sys.stderr)

    @unseen
    def _before_fork(self) -> None:
        # Python 3.12+ warns of a fork in a process with threads, and ours is not the program's fault.
        timer = self._timer
        if timer is not None and timer.is_alive():
            self._hurry.set()
            timer.join(timeout=1)
        self.lock.acquire()

    @unseen
    def _in_parent(self) -> None:
        self.lock.release()

    @unseen
    def _in_child(self) -> None:
        self._start_afresh()
        self.began = monotonic_ns()
        # Write each event at once, as children often end with os._exit, which would lose pending events.
        self._most_pending = 1


recorder = Recorder()
