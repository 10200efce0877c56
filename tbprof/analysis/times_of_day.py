"""Moments in words: the time of day on the machine that made the recording, where that is known."""

from datetime import datetime

from tbprof.analysis import words
from tbprof.model import Profile, WallClock


def _bounds(profile: Profile) -> tuple[int, int]:
    """Of all that its tables cover."""
    if profile.window and profile.window.arguments:
        return profile.window.start, profile.window.end
    end = profile.elapsed or 0
    return end - (profile.whole_elapsed or 0), end


def _ends(profile: Profile, clock: WallClock) -> tuple[datetime, datetime]:
    start, end = _bounds(profile)
    return clock.at(start), clock.at(end)


def _day(time: datetime) -> str:
    return f"{time:%b} {time.day} "


def moment(profile: Profile, when: int) -> str:
    """Such as "14:05:30". It has the day, or the zone, only if the profile has more than one.

    Without a clock it is the time since the start, such as "3.2 s".
    """
    if profile.clock is None:
        return words.time(when)
    time, (first, last) = profile.clock.at(when), _ends(profile, profile.clock)
    has_day = not first.date() == time.date() == last.date()
    return f"{_day(time) * has_day}{time:%H:%M:%S}" + f" {time:%Z}" * (first.tzname() != last.tzname())


def span(profile: Profile) -> str:
    """Such as "14:02:10 to 14:09:00 CET", or nothing. A window has its day, if the recording began on another."""
    if profile.clock is None:
        return ""
    first, last = _ends(profile, profile.clock)
    launch = datetime.fromtimestamp(profile.started, first.tzinfo)
    is_one_day = first.date() == last.date()
    start = f"{_day(first) * (not is_one_day or launch.date() != first.date())}{first:%H:%M:%S}"
    zone = f" {first:%Z}" * (first.tzname() != last.tzname())
    return f"{start}{zone} to {_day(last) * (not is_one_day)}{last:%H:%M:%S %Z}"


def iso(profile: Profile, when: int) -> str | None:
    return profile.clock.at(when).isoformat(timespec="milliseconds") if profile.clock else None


def as_json(profile: Profile) -> dict[str, str | None]:
    start, end = _bounds(profile)
    return {
        "since": iso(profile, start),
        "until": iso(profile, end),
        "detail_since": iso(profile, 0 if profile.earlier else start),
    }


def epoch_at_start(profile: Profile) -> int:
    """In nanoseconds."""
    return profile.clock.epoch_at(_bounds(profile)[0]) if profile.clock else round(profile.started * 1e9)
