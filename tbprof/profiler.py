"""Put your own spans, counters and markers on the timeline. The API is that of MXNet 1.9's `mx.profiler`.

Under a tbprof command they join the run. Otherwise `set_state("run")` sends them to a Chrome trace file.
"""

from __future__ import annotations

import math
import os
import warnings
from collections.abc import Collection
from typing import Any

from tbprof.markers.recorder import recorder
from tbprof.markers.run import unseen
from tbprof.markers.spans import Named, Span
from tbprof.markers.totals import SORT_KEYS
from tbprof.recording.clock import monotonic_ns

__all__ = [
    "Counter",
    "Domain",
    "Event",
    "Frame",
    "Marker",
    "Task",
    "dump",
    "dump_profile",
    "dumps",
    "pause",
    "profiler_set_config",
    "profiler_set_state",
    "resume",
    "set_config",
    "set_state",
]

_CONFIG_KEYS = (
    "filename",
    "continuous_dump",
    "dump_period",
    # The rest change nothing: totals are always kept, and there is no MXNet engine to profile.
    "aggregate_stats",
    "profile_all",
    "profile_symbolic",
    "profile_imperative",
    "profile_memory",
    "profile_api",
    "profile_process",
)
_PROCESSES = ("worker", "server")
_SCOPES = ("global", "process", "thread", "task", "marker")
_LARGEST_INTEGER = 2**63 - 1  # that a recording holds


def _check_choice(what: str, given: object, choices: Collection[str]) -> None:
    if given not in choices:
        raise ValueError(f"unknown {what} {given!r}: use one of {', '.join(map(repr, choices))}")


def _finite(what: str, given: Any) -> float:
    """`given` as a plain int or float, whatever kind of number it is."""
    if not hasattr(given, "__float__"):
        raise TypeError(f"{what} must be a number, not {type(given).__name__}")
    try:
        number = float(given)
    except OverflowError:
        number = math.inf
    if not math.isfinite(number):
        raise ValueError(f"{what} must be finite, not {number}")
    is_whole = hasattr(given, "__index__") and number.is_integer() and abs(number) < _LARGEST_INTEGER
    return int(given) if is_whole else number


@unseen
def set_config(**settings: Any) -> None:
    """Set `filename`, `continuous_dump` or `dump_period` (seconds). Keys that are left out stay as they are."""
    for key in settings:
        _check_choice("set_config key", key, _CONFIG_KEYS)
    _check_choice("profile_process", settings.get("profile_process", "worker"), _PROCESSES)
    period = _finite("dump_period", settings.get("dump_period", recorder.period))
    if period <= 0:
        raise ValueError(f"dump_period must be above zero, not {period}")
    filename = os.fsdecode(settings["filename"]) if "filename" in settings else None
    if filename == "":
        raise ValueError("filename must not be empty")
    recorder.configure(filename, period, bool(settings.get("continuous_dump", recorder.continuous)))


@unseen
def set_state(state: str = "stop", profile_process: str = "worker") -> None:
    """Start recording with "run", or end it with "stop"."""
    _check_choice("state", state, ("run", "stop"))
    _check_choice("profile_process", profile_process, _PROCESSES)
    recorder.set_state(state)


@unseen
def pause(profile_process: str = "worker") -> None:
    """Record nothing until `resume`."""
    _check_choice("profile_process", profile_process, _PROCESSES)
    recorder.pause()


@unseen
def resume(profile_process: str = "worker") -> None:
    _check_choice("profile_process", profile_process, _PROCESSES)
    recorder.resume()


@unseen
def dump(finished: bool = True, profile_process: str = "worker") -> None:
    """Append what has been recorded to the file. With `finished`, close its array, which makes it plain JSON."""
    _check_choice("profile_process", profile_process, _PROCESSES)
    recorder.dump(finished=finished)


@unseen
def dumps(reset: bool = False, format: str = "table", sort_by: str = "total", ascending: bool = False) -> str:
    """This process's totals for each name, as a "table" or as "json"."""
    _check_choice("format", format, ("table", "json"))
    _check_choice("sort_by", sort_by, SORT_KEYS)
    return recorder.describe(as_json=format == "json", sort_by=sort_by, ascending=ascending, reset=reset)


def _deprecated(old: str, new: str) -> None:
    warnings.warn(f"profiler.{old}() is deprecated: use profiler.{new}()", DeprecationWarning, stacklevel=3)


def profiler_set_config(mode: str = "symbolic", filename: str = "profile.json") -> None:
    _deprecated("profiler_set_config", "set_config")
    _check_choice("mode", mode, ("symbolic", "imperative", "api", "memory", "all"))
    set_config(filename=filename)


def profiler_set_state(state: str = "stop") -> None:
    _deprecated("profiler_set_state", "set_state")
    set_state(state)


def dump_profile() -> None:
    _deprecated("dump_profile", "dump")
    dump(True)


class Domain(Named):
    """A group of tasks, frames, counters and markers: their category in the trace."""

    def new_task(self, name: str) -> Task:
        return Task(self, name)

    def new_frame(self, name: str) -> Frame:
        return Frame(self, name)

    def new_counter(self, name: str, value: float | None = None) -> Counter:
        return Counter(self, name, value)

    def new_marker(self, name: str) -> Marker:
        return Marker(self, name)


@unseen
def _name_of(domain: Domain) -> str:
    if not isinstance(domain, Domain):
        raise TypeError(f"the first argument must be a profiler.Domain, not {type(domain).__name__}")
    return domain.name


class Task(Span):
    """A piece of work. Use start() and stop(), `with`, or the object as a decorator."""

    _kind = "task"

    def __init__(self, domain: Domain, name: str) -> None:
        super().__init__(name, _name_of(domain))


class Frame(Span):
    """One turn of something that repeats. Used like a Task."""

    _kind = "frame"

    def __init__(self, domain: Domain, name: str) -> None:
        super().__init__(name, _name_of(domain))


class Event(Span):
    """A span that belongs to no domain. Used like a Task."""

    _kind = "event"

    def __init__(self, name: str) -> None:
        super().__init__(name, "")


class Counter(Named):
    """A number that changes over time. It starts at 0, and keeps count while nothing is being recorded."""

    def __init__(self, domain: Domain, name: str, value: float | None = None) -> None:
        super().__init__(name)
        self._domain = _name_of(domain)
        self._value: float = 0
        if value is not None:
            self.set_value(value)

    @property
    def value(self) -> float:
        return self._value

    @unseen
    def _change(self, amount: float, sign: int, *, relative: bool) -> None:
        if type(amount) is not int or not -_LARGEST_INTEGER < amount < _LARGEST_INTEGER:
            amount = _finite(f"a value for counter {self.name!r}", amount)
        # The clock is read under the lock too, so that the latest event holds the latest value.
        with recorder.lock:
            value = self._value + sign * amount if relative else amount
            if not -_LARGEST_INTEGER < value < _LARGEST_INTEGER:
                value = _finite(f"the value of counter {self.name!r}", value)
            self._value = value
            if recorder.on:
                recorder.add(
                    ("counter", self.name, recorder.this_thread.id, monotonic_ns(), 0, self._domain, value, "")
                )

    def set_value(self, value: float) -> None:
        self._change(value, 1, relative=False)

    def increment(self, value_change: float = 1) -> None:
        self._change(value_change, 1, relative=True)

    def decrement(self, value_change: float = 1) -> None:
        self._change(value_change, -1, relative=True)

    def __iadd__(self, value_change: float) -> Counter:
        self._change(value_change, 1, relative=True)
        return self

    def __isub__(self, value_change: float) -> Counter:
        self._change(value_change, -1, relative=True)
        return self


class Marker(Named):
    """A moment."""

    def __init__(self, domain: Domain, name: str) -> None:
        super().__init__(name)
        self.domain = domain
        self._domain = _name_of(domain)

    @unseen
    def mark(self, scope: str = "process") -> None:
        _check_choice("scope", scope, _SCOPES)
        if recorder.on:
            recorder.add(("marker", self.name, recorder.this_thread.id, monotonic_ns(), 0, self._domain, 0, scope))
