"""Waits for the server to end, passing signals on and stopping it when its time is up."""

import contextlib
import signal
import time
from collections.abc import Callable, Iterator

from tbprof.signals import handling, not_ignored
from tbprof.supervise import process_tree
from tbprof.supervise.inbox import Inbox
from tbprof.supervise.server import Server
from tbprof.supervise.witness import Witness
from tbprof.terminal import say

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
_RELAYED_SIGNALS = (*STOP_SIGNALS, signal.SIGUSR1, signal.SIGUSR2)
_STOP_WANTED = 0
_LOOK_SECONDS = 0.25
# Tools such as timeout(1) signal their child and then its group. The pause lets the witness see the second.
_SETTLE_SECONDS = 0.05


class Watch:
    """While this is open no signal ends tbprof, so that an impatient user cannot lose the report either."""

    def __init__(self, witness: Witness, news: Inbox) -> None:
        self._witness = witness
        self._news = news
        self.stop_signal: int | None = None
        self.stopped_by_tbprof = False
        self.group_was_signalled = False
        self.killed = False

    def request_stop(self) -> None:
        """Any thread may call this."""
        self._news.put(_STOP_WANTED)

    def _take_news(self, timeout: float) -> list[int]:
        news = self._news.take(timeout)
        if any(number in _RELAYED_SIGNALS for number in news):
            time.sleep(_SETTLE_SECONDS)
            news += self._news.take(0)
        return list(dict.fromkeys(news))

    def _act_on(self, number: int, server: Server) -> None:
        if number == _STOP_WANTED:
            if self.stop_signal is None and server.process.poll() is None:
                self.stop_signal, self.stopped_by_tbprof = signal.SIGTERM, True
                server.process.terminate()
        elif number in _RELAYED_SIGNALS:
            to_group = self._witness.saw(number)
            if not to_group:
                server.process.send_signal(number)
            if number in STOP_SIGNALS:
                self.stop_signal = self.stop_signal or number
                self.group_was_signalled |= to_group

    def until_exit(self, server: Server, duration: float | None, grace: float, each_look: Callable[[], None]) -> int:
        """Return the server's exit status."""
        self._witness.guard(server.process.pid)
        stop_at = None if duration is None else server.launched / 1e9 + duration
        kill_at = None
        while True:
            status = server.process.poll()
            waits = [moment - time.monotonic() for moment in (stop_at, kill_at) if moment is not None]
            # One last pass after the exit: a Ctrl-C can end the server before tbprof hears of it.
            for number in self._take_news(max(min([_LOOK_SECONDS, *waits]), 0) if status is None else 0):
                self._act_on(number, server)
            if status is not None:
                self._witness.guard(0)
                return status
            server.tree.look()
            each_look()
            now = time.monotonic()
            if stop_at is not None and now >= stop_at:
                stop_at = None
                self.request_stop()
            if self.stop_signal is not None and kill_at is None:
                kill_at = now + grace
            if kill_at is not None and now >= kill_at and not self.killed and server.process.poll() is None:
                say(f"the server did not stop within {grace:g} s (--grace); saving its profile and killing it")
                self.killed = True
                server.kill()


@contextlib.contextmanager
def watching() -> Iterator[Watch]:
    heard = [*not_ignored(_RELAYED_SIGNALS), signal.SIGCHLD]
    with contextlib.closing(Inbox()) as news, handling(heard, lambda number, _: news.put(number)):
        witness = Witness(_RELAYED_SIGNALS)
        process_tree.helpers_and_servers.add(witness.pid)
        try:
            yield Watch(witness, news)
        finally:
            witness.dismiss()
            process_tree.helpers_and_servers.discard(witness.pid)
