"""Sends a run's traffic once the server is ready, and then has it stopped."""

import threading
from collections.abc import Callable

from tbprof.errors import UserError
from tbprof.supervise.ports import PortSearch
from tbprof.supervise.server import POLL_SECONDS
from tbprof.supervise.traffic import Traffic
from tbprof.traffic.address import Address

# Wait this long before stopping the server, which finishes a request just after the client has its last byte.
_WIND_DOWN_SECONDS = 0.2


class Visitor(threading.Thread):
    def __init__(
        self,
        traffic: Traffic,
        ports: PortSearch,
        when_done: Callable[[], None],
        while_loading: Callable[[Address, threading.Event], object] | None = None,
    ) -> None:
        super().__init__(daemon=True)
        self._while_loading = while_loading
        self._traffic, self._ports, self._when_done = traffic, ports, when_done
        self.cancelled = threading.Event()
        self.warnings: list[str] = []
        self.fault: UserError | None = None

    def _visit(self) -> None:
        while (address := self._ports.poll()) is None:
            if self.cancelled.wait(POLL_SECONDS):
                self.warnings = ["The run ended before the server was ready, so tbprof sent it no requests."]
                return
        if self._while_loading is not None:
            self._while_loading(address, self.cancelled)
        self._ports.wait_until_loaded(address, self.cancelled)
        if not self.cancelled.is_set():
            self.warnings = self._traffic(address, self.cancelled) + self._ports.doubts()
            self.cancelled.wait(_WIND_DOWN_SECONDS)

    def run(self) -> None:
        try:
            self._visit()
        except UserError as fault:
            # Requests fail when the server is being stopped, and that is not worth reporting.
            self.fault = None if self.cancelled.is_set() else fault
        finally:
            self._when_done()
