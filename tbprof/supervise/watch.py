"""Waits for the server to end, passing signals on and stopping it when its time is up."""

import contextlib
import math
import os
import signal
import time
from collections.abc import Callable, Iterator

from tbprof.recording import handshake
from tbprof.signals import handling, not_ignored
from tbprof.supervise import process_tree
from tbprof.supervise.daemon import DaemonSearch
from tbprof.supervise.grace import Grace
from tbprof.supervise.inbox import Inbox
from tbprof.supervise.server import Server
from tbprof.supervise.witness import Witness
from tbprof.terminal import say

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
_RELAYED_SIGNALS = (*STOP_SIGNALS, signal.SIGUSR1, signal.SIGUSR2)
_STOP_WANTED = 0
_LOOK_SECONDS = 0.25
_LOOKS_IN_AN_AGE = 100
_LONGEST_BETWEEN_LOOKS = 5  # seconds
# Tools such as timeout(1) signal their child and then its group. The pause lets the witness see the second.
_SETTLE_SECONDS = 0.05


class Watch:
    """While this is in use tbprof catches signals, so that a second Ctrl-C cannot lose the report."""

    def __init__(self, witness: Witness, news: Inbox) -> None:
        self._witness = witness
        self._news = news
        self._before_stop: Callable[[], None] = lambda: None
        self.stop_signal: int | None = None
        self.stopped_by_tbprof = False
        self.group_was_signalled = False
        self.killed = False
        self.grace: Grace | None = None  # once the server has been told to stop

    def before_stop(self, listener: Callable[[], None]) -> None:
        self._before_stop = listener

    def request_stop(self) -> None:
        """Any thread may call this."""
        self._news.put(_STOP_WANTED)

    def _take_news(self, timeout: float) -> list[int]:
        news = self._news.take(timeout)
        if any(number in _RELAYED_SIGNALS for number in news):
            time.sleep(_SETTLE_SECONDS)
            news += self._news.take(0)
        return list(dict.fromkeys(news))

    def _act_on(self, number: int, server: Server, running: bool) -> None:
        if number in (_STOP_WANTED, *STOP_SIGNALS):
            handshake.begin_stopping(str(server.recording))
            self._before_stop()
        if number == _STOP_WANTED:
            if self.stop_signal is None and running:
                self.stop_signal, self.stopped_by_tbprof = signal.SIGTERM, True
                server.send_signal(signal.SIGTERM)
        elif number in _RELAYED_SIGNALS:
            to_group = self._witness.saw(number)
            if not to_group or process_tree.group_of(server.pid) != os.getpgrp():
                server.send_signal(number)
            if number in STOP_SIGNALS:
                self.stop_signal = self.stop_signal or number
                self.group_was_signalled |= to_group

    def _status(self, server: Server, daemons: DaemonSearch) -> int | None:
        status = server.poll()
        if status != 0 or self.stop_signal is not None or not daemons.goes_on():
            return status
        if daemons.found:
            self._witness.guard(server.pid)
            say(f"the command has exited and left process {server.pid} serving; following it until it is stopped")
        return None

    def until_exit(
        self, server: Server, daemons: DaemonSearch, duration: float | None, each_look: Callable[[], None]
    ) -> int:
        """Return the server's exit status."""
        self._witness.guard(server.pid)
        stop_at = math.inf if duration is None else server.launched / 1e9 + duration
        next_look = 0.0
        while True:
            status = self._status(server, daemons)
            wait = max(min(_LOOK_SECONDS, stop_at - time.monotonic()), 0)
            # One last pass after the exit: a Ctrl-C can end the server before tbprof hears of it.
            for number in self._take_news(wait if status is None else 0):
                # Ignore a request to stop a server that has failed, or the failure would look like a normal stop.
                self._act_on(number, server, status is None and not server.poll())
            if status is not None:
                self._witness.guard(0)
                return status
            if time.monotonic() >= next_look or self.stop_signal is not None:
                server.tree.look()
                # A look reads much of the process table, which is worth saving in a run that is left on for days.
                age = time.monotonic() - server.launched / 1e9
                next_look = time.monotonic() + min(age / _LOOKS_IN_AN_AGE, _LONGEST_BETWEEN_LOOKS)
            each_look()
            if time.monotonic() >= stop_at:
                stop_at = math.inf
                self.request_stop()
            if self.stop_signal is not None and not self.killed and server.poll() is None:
                self.grace = self.grace or server.begin_grace()
                if self.grace.is_over() and server.poll() is None:
                    say(f"the server did not stop within {self.grace.seconds:g} s (--grace); killing it")
                    self.killed = True
                    server.kill()


@contextlib.contextmanager
def watching() -> Iterator[Watch]:
    heard = [*not_ignored(_RELAYED_SIGNALS), signal.SIGCHLD]
    with contextlib.closing(Inbox()) as news, handling(heard, lambda number, _: news.put(number)):
        witness = Witness(_RELAYED_SIGNALS)
        try:
            yield Watch(witness, news)
        finally:
            witness.dismiss()
