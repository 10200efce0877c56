"""The agent's part in `tbprof sample`: it measures nothing, but lets py-spy in and shows it the labels."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from tbprof.agent import isolation, journal, labels
from tbprof.agent.engines.engine import Engine, Settings, Unavailable
from tbprof.agent.engines.sample.blind_spots import BlindSpots
from tbprof.recording import sampler_link
from tbprof.recording.own_code import OwnCode

_PR_SET_PTRACER = 0x59616D61


def _admission(tbprof_pid: int) -> Callable[[], object]:
    """Under Yama's usual setting only an ancestor may read a process, unless the process names another family."""
    try:
        with open("/proc/sys/kernel/yama/ptrace_scope", "rb") as scope:
            if scope.read().strip() == b"1":
                import ctypes

                return partial(ctypes.CDLL(None).prctl, _PR_SET_PTRACER, *map(ctypes.c_ulong, (tbprof_pid, 0, 0, 0)))
    except (OSError, ImportError):  # if py-spy is refused, the message has the remedy
        pass
    return lambda: None


class SampleEngine(Engine):
    def __init__(self, admit: Callable[[], object]) -> None:
        self._admit = admit
        self._sampled = True
        self._own_code = OwnCode.imported_so_far(isolation.modules)
        self._blind_spots = BlindSpots()

    def start(self) -> None:
        journal.add("own_code", helpers=sorted(self._own_code.helpers))
        journal.flush()

    def tick(self) -> None:
        self._blind_spots.look()

    def restart_in_child(self) -> None:
        self._admit()
        self.start()
        # No waiting here: a server that forks for each request would pay for it each time.
        sampler_link.ask(journal.path(), labels.default_tag(), wait=False)

    def set_default_tag(self, tag: int) -> None:
        if self._sampled:
            sampler_link.ask(journal.path(), tag, wait=True)

    def stop(self) -> None:
        self._sampled = False

    def finish(self) -> None:
        self._sampled = False
        sampler_link.ask(journal.path(), sampler_link.STOP, wait=False)


def create(settings: Settings) -> Engine:
    admit = _admission(settings["tbprof_pid"])
    admit()
    refusal = sampler_link.ask(journal.path(), labels.STARTUP, wait=True)
    if refusal is not None:
        raise Unavailable(refusal)
    labels.show_in_frames()
    return SampleEngine(admit)
