"""Writes the time of day into a recording, at its start and after each jump of the clock."""

import time

from tbprof.model import NANOSECONDS, ClockReading
from tbprof.recording.writer import Writer

_JUMP = NANOSECONDS // 2


def read_clock() -> ClockReading:
    moment, epoch = time.monotonic_ns(), time.time_ns()
    local = time.localtime(epoch // NANOSECONDS)
    return ClockReading(moment, epoch, local.tm_gmtoff, local.tm_zone)


class ClockWatch:
    """The time of day jumps for summer time, when someone sets it, and when the machine wakes from sleep."""

    def __init__(self, log: Writer) -> None:
        self._log = log
        self._last: ClockReading | None = None

    def note(self, reading: ClockReading) -> None:
        last = self._last
        drift = 0 if last is None else (reading.epoch - last.epoch) - (reading.moment - last.moment)
        if last is None or abs(drift) > _JUMP or (reading.utc_offset, reading.zone) != (last.utc_offset, last.zone):
            self._last = moment, epoch, utc_offset, zone = reading
            self._log.add("clock", time=moment, epoch=epoch, utc_offset=utc_offset, zone=zone)
            self._log.flush()
