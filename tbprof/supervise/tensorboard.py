"""What the agent's TensorBoard integration marks, and what that means for those who send requests."""

import threading
from collections.abc import Callable

from tbprof.recording.milestones import Milestones
from tbprof.supervise.server import POLL_SECONDS
from tbprof.traffic import tour
from tbprof.traffic.address import Address

KNOWN_SERVER = {"name": "TensorBoard", "advice": "Open the dashboards while it runs, or pass --tour."}


def pids(milestones: Milestones) -> set[int]:
    return {mark["pid"] for mark in milestones.named("tensorboard")}


def path_prefix(milestones: Milestones, pid: int) -> str:
    return next((mark["prefix"] for mark in milestones.named("tensorboard") if mark["pid"] == pid), "")


def may_start_later(milestones: Milestones) -> bool:
    """Whether this is a notebook, whose own ports are open long before a cell starts TensorBoard."""
    return bool(milestones.named("notebook") or milestones.named("kernel"))


def wait_until_loaded(
    milestones: Milestones, pid: int, address: Address, stop: threading.Event, check: Callable[[], None] = lambda: None
) -> None:
    """Wait for process `pid` to read its logs once, if it has any. `check` may raise to end the wait."""
    milestones.refresh()

    def is_loaded() -> bool:
        check()
        return milestones.reached("loaded")

    if pid not in pids(milestones):
        # A server of another kind may have borrowed the loader.
        while milestones.reached("loading") and not is_loaded() and not stop.wait(POLL_SECONDS):
            pass
        return
    # The agent sees only the loader that is written in Python.
    tour.wait_until_loaded(address, stop, is_loaded if milestones.reached("loading") else None)
