"""What a sender of requests must know of an application beyond its port. The agent's integrations mark it."""

import threading
from collections.abc import Callable

from tbprof.recording.milestones import Milestones
from tbprof.traffic.address import Address

_POLL_SECONDS = 0.02


class Application:
    """A server about which tbprof knows nothing special."""

    name = "server"
    mark = ""  # the name of the mark that its integration records in each of its processes

    def pids(self, milestones: Milestones) -> set[int]:
        return {mark["pid"] for mark in milestones.named(self.mark)}

    def path_prefix(self, milestones: Milestones, pid: int) -> str:
        return next((mark["prefix"] for mark in milestones.named(self.mark) if mark["pid"] == pid), "")

    def wait_until_loaded(
        self, milestones: Milestones, address: Address, stop: threading.Event, check: Callable[[], None]
    ) -> None:
        """Wait for it to read its data once, if it marks that. `check` may raise to end the wait."""
        while milestones.reached("loading") and not milestones.reached("loaded") and not stop.wait(_POLL_SECONDS):
            check()


class TensorBoard(Application):
    name = "TensorBoard"
    mark = "tensorboard"

    def wait_until_loaded(
        self, milestones: Milestones, address: Address, stop: threading.Event, check: Callable[[], None]
    ) -> None:
        from tbprof.traffic import loading  # late, as it imports the slow http.client

        def is_loaded() -> bool:
            check()
            return milestones.reached("loaded")

        # The agent sees only the loader that is written in Python.
        loading.wait_until_loaded(address, stop, is_loaded if milestones.reached("loading") else None)


TOURED = TensorBoard()
_KNOWN = (TOURED,)


def recognise(milestones: Milestones, pid: int) -> Application:
    return next((known for known in _KNOWN if pid in known.pids(milestones)), Application())
