"""Works out which moments of a recording `--since` and `--until` mean."""

import math
import re
from datetime import datetime, time, timedelta, timezone
from typing import NamedTuple

from tbprof.errors import UserError
from tbprof.model import NANOSECONDS, Note, WallClock
from tbprof.recording.run_file import RunFile
from tbprof.recording.steps import Period
from tbprof.recording.totals_file import Coverage

FORMS = "14:05, 14:05:30, 2026-01-05T14:05 (a zone may follow), or 10m for that long before the end"
_TIME_OF_DAY = re.compile(r"(\d\d?):(\d\d)(?::(\d\d))?", re.ASCII)
_ISO = re.compile(
    r"(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(?:(:\d\d)(?:[.,](\d+))?)? ?(?:(Z|UTC)|([-+]\d\d):?(\d\d)?)?)?",
    re.ASCII | re.IGNORECASE,
)
_EPOCH_SECONDS = re.compile(r"@\d{1,11}(\.\d+)?", re.ASCII)  # as `date` takes them
_LENGTH = re.compile(r"(\d{1,9}(?:\.\d+)?) ?(d|h|min|m|s) ?", re.ASCII)
_SECONDS = {"d": 86400, "h": 3600, "min": 60, "m": 60, "s": 1}
_HALF_A_DAY = 12 * 3600 * NANOSECONDS

When = time | datetime | int  # the last is nanoseconds before the end


class Bound(NamedTuple):
    text: str  # as it was typed
    when: When


class WindowRequest(NamedTuple):
    """The window that was asked for."""

    since: Bound | None = None
    until: Bound | None = None

    def __bool__(self) -> bool:
        return self.since is not None or self.until is not None

    def __str__(self) -> str:
        return " ".join(f"--{name} {bound.text}" for name, bound in self._asdict().items() if bound)


WHOLE = WindowRequest()


def _when(text: str) -> When:
    if found := _TIME_OF_DAY.fullmatch(text):
        return time(int(found[1]), int(found[2]), int(found[3] or 0))
    if found := _ISO.fullmatch(text):
        # Spelled in the one way that Python 3.10 reads.
        day, minute, second, fraction, utc, hours, minutes = found.groups("")
        zone = "+00:00" if utc else hours and f"{hours}:{minutes or '00'}"
        return datetime.fromisoformat(f"{day}T{minute or '00:00'}{second or ':00'}.{fraction[:6]:0<6}{zone}")
    if _EPOCH_SECONDS.fullmatch(text):
        return datetime.fromtimestamp(float(text[1:]), timezone.utc)
    if text and not _LENGTH.sub("", text):
        return round(sum(float(number) * _SECONDS[unit] for number, unit in _LENGTH.findall(text)) * NANOSECONDS)
    raise ValueError


def bound(text: str) -> Bound:
    """Raises ValueError, with the forms that there are."""
    try:
        return Bound(text, _when(text.strip()))
    except ValueError:
        raise ValueError(f"{text!r} is not a time. Give {FORMS}.") from None


def _moments(when: When, clock: WallClock, near: int, end: int) -> list[int]:
    """In order. A time of day comes on the day of `near`, and on the days on either side."""
    if isinstance(when, int):
        return [end - when]
    if isinstance(when, datetime):
        return sorted(clock.moments_of(when))
    days = (clock.at(near).date() + timedelta(days) for days in (-1, 0, 1))
    return sorted(moment for day in days for moment in clock.moments_of(datetime.combine(day, when)))


def _latest(when: When, clock: WallClock, start: int, end: int) -> int:
    """The last time that it came during the recording, or else the nearest."""
    moments = _moments(when, clock, end, end)
    inside = [moment for moment in moments if start <= moment <= end]
    return inside[-1] if inside else min(moments, key=lambda moment: max(start - moment, moment - end))


def resolve(request: WindowRequest, clock: WallClock, start: int, end: int) -> tuple[int, int]:
    """The moments of both bounds, for a recording from `start` to `end`. They may lie outside it."""
    since = _latest(request.since.when, clock, start, end) if request.since else start
    if request.until is None:
        return since, end
    if request.since is None:
        return since, _latest(request.until.when, clock, start, end)
    # Past midnight, or in the hour that came twice, the window ends at the first such time after its start.
    moments = _moments(request.until.when, clock, max(min(since, end), start), end)
    until = next((moment for moment in moments if moment > since), moments[-1])
    # But from 14:06 until 14:05 is a mistake, unless the recording has that whole day.
    return since, until if until <= end else min(moments, key=lambda moment: abs(moment - since))


def _in_full(run: RunFile, moment: int) -> str:
    """As --since takes it, but for the zone."""
    return f"{run.clock.at(moment):%Y-%m-%d %H:%M:%S %Z}" if run.clock else "some time"


def _deleted(run: RunFile, coverage: Coverage) -> str:
    return f"Detail from before {_in_full(run, coverage.kept_since)} was deleted to stay within --keep"


def period_of(request: WindowRequest, run: RunFile, coverage: Coverage) -> tuple[Period, list[Note]]:
    """With a note if a part of it has been deleted. Refuses a window that the recording cannot show."""
    if run.clock is None:
        raise UserError(
            f"{request}: {run.folder.name} has format version {run.header.get('version')}, which does not keep stacks "
            "by time. Leave the window out to see all of it, or record again."
        )
    if not run.header["clocks"]:
        raise UserError(f"{request}: `tbprof {run.header['mode']}` measures once, at the end, so it has no windows.")
    end = run.end()
    since, until = resolve(request, run.clock, run.start, end)
    if since >= end or until <= run.start:
        raise UserError(f"{request} is outside the recording: {_in_full(run, run.start)} to {_in_full(run, end)}.")
    if until <= since:
        raise UserError(f"{request}: the window ends before it begins.")
    if until <= coverage.kept_since:
        raise UserError(f"{request}: {_deleted(run, coverage)}. Its totals are in the report without a window.")
    notes = [Note("folded", f"{_deleted(run, coverage)}, so the window begins there.")] * (since < coverage.kept_since)
    # A process goes on to write its last step after the end of the run.
    return Period(max(since, coverage.kept_since), until if until < end else math.inf), notes


def as_arguments(request: WindowRequest, run: RunFile, period: Period) -> tuple[str, ...]:
    """The options that give the same window again, which "10m" does not while the run goes on."""
    words: list[str] = []
    for name, given, moment in zip(("--since", "--until"), request, period, strict=True):
        if given and run.live and run.clock and isinstance(given.when, int):
            form = "%H:%M:%S" if given.when < _HALF_A_DAY else "%Y-%m-%dT%H:%M:%S"
            words += [name, run.clock.at(int(min(moment, run.end()))).strftime(form)]
        elif given:
            words += [name, given.text]
    return tuple(words)


def on_totals(run: RunFile, coverage: Coverage) -> Note:
    """What the report on the whole of a long run has only as totals."""
    findings = (
        f"Findings and the timeline begin at {_in_full(run, coverage.summed_until)}. The tables cover the whole run, "
        "with percentiles to within 1%."
    )
    if coverage.kept_since:
        return Note("folded", f"{_deleted(run, coverage)}. Its single requests and their times are gone. {findings}")
    return Note("folded", f"{findings} --since and --until show any earlier part in full.")
