"""Small numbers sent to the main thread by signal handlers and by other threads.

queue.Queue is not safe in a signal handler. queue.SimpleQueue is, but before Python 3.13 its `get` waits for ever if
the time-out passes at the wrong moment.
"""

import contextlib
import socket


class Inbox:
    def __init__(self) -> None:
        self._reader, self._writer = socket.socketpair()
        self._writer.setblocking(False)

    def put(self, number: int) -> None:
        # A write fails only when nobody reads the pipe any more.
        with contextlib.suppress(OSError):
            self._writer.send(bytes([number]))

    def take(self, timeout: float) -> list[int]:
        """All that has come, after waiting up to `timeout` seconds for the first."""
        self._reader.settimeout(timeout)
        try:
            return list(self._reader.recv(4096))
        except (TimeoutError, BlockingIOError):
            return []

    def close(self) -> None:
        self._writer.close()
        self._reader.close()
