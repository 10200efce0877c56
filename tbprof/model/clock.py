"""The time of day on the machine that made a recording."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from datetime import datetime, timedelta, timezone
from typing import NamedTuple

_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
_MICROSECOND = timedelta(microseconds=1)


class ClockReading(NamedTuple):
    moment: int
    epoch: int  # nanoseconds since 1970
    utc_offset: int  # seconds
    zone: str  # such as "CET"

    def at(self, moment: int) -> datetime:
        zone = timezone(timedelta(seconds=self.utc_offset), self.zone)
        return (_EPOCH + (self.epoch + moment - self.moment) // 1000 * _MICROSECOND).astimezone(zone)

    def moment_of(self, time: datetime) -> int:
        """A time without a zone is in that of this reading."""
        if time.tzinfo is None:
            time = time.replace(tzinfo=timezone(timedelta(seconds=self.utc_offset)))
        return (time - _EPOCH) // _MICROSECOND * 1000 - self.epoch + self.moment


class WallClock(NamedTuple):
    """Moments are on a clock that never jumps. The time of day does, so it has a reading after each jump."""

    readings: tuple[ClockReading, ...]  # in order, and at least one

    def reading_at(self, moment: int) -> ClockReading:
        return self.readings[max(bisect_right(self.readings, moment, key=lambda reading: reading.moment) - 1, 0)]

    def at(self, moment: int) -> datetime:
        return self.reading_at(moment).at(moment)

    def epoch_at(self, moment: int) -> int:
        reading = self.reading_at(moment)
        return reading.epoch + moment - reading.moment

    def moments_of(self, time: datetime) -> Iterator[int]:
        """When the clock showed `time`: twice if it was put back. If it jumped over that time, the moment it jumped."""
        for index, reading in enumerate(self.readings):
            moment = reading.moment_of(time)
            if self.reading_at(moment) is reading:
                yield moment
            elif index and moment < reading.moment <= self.readings[index - 1].moment_of(time):
                yield reading.moment

    def counting_from(self, origin: int) -> WallClock:
        return WallClock(tuple(reading._replace(moment=reading.moment - origin) for reading in self.readings))
