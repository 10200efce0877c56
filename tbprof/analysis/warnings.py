"""What could make a reader draw the wrong conclusion from this profile."""

import signal
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tbprof import model
from tbprof.analysis import words
from tbprof.analysis.functions import FunctionRow
from tbprof.analysis.lines import never_called
from tbprof.analysis.missed_callbacks import missed_callbacks
from tbprof.analysis.overview import IDLE, by_activity
from tbprof.analysis.rough import roughest
from tbprof.analysis.routes import RouteRow, units_noun
from tbprof.model import NANOSECONDS, Profile

_COLD_MODULES = 20
_COLD_SHARE = 0.1
_TINY_SHARE = 0.03
_TINY_CALLS = 10_000
_NAMED = 3
_MANY_UNITS = 0.1  # fewer, such as a missing favicon, leave the figures as they are
# Notes that leave the units' figures true. Where a unit waited for another process, a finding says so.
_ASIDES = ("data-server", "unprofiled", "late")


class Caveat(NamedTuple):
    text: str  # its first sentence can stand alone
    vital: bool = True  # it changes how to read the figures


def ending(exit_code: int) -> str:
    if exit_code >= 0:
        return f"exited with status {exit_code}"
    known = {member.value: member.name for member in signal.Signals}
    return f"was ended by {known.get(-exit_code, f'signal {-exit_code}')}"


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:_NAMED]) + (f" and {len(names) - _NAMED} more" if len(names) > _NAMED else "")


def _about_the_run(profile: Profile) -> Iterator[Caveat]:
    if profile.failed and profile.exit_code is not None:
        when = "" if profile.served or profile.units or profile.exit_code < 0 else " before it served anything"
        how = f"the program {ending(profile.exit_code)}{when}"
        yield Caveat(f"THE RUN FAILED: {how}. This is the profile up to that point.")
    if profile.overload and profile.overload.is_severe:
        latency = words.time(profile.overload.median_latency)
        yield Caveat(
            f"Tracing overloaded the server: clients waited {latency} (p50). Findings leave that queueing out. "
            "`tbprof sample` costs too little to cause it."
        )
    yield from (Caveat(note.text, not (profile.units and note.topic in _ASIDES)) for note in profile.notes)
    if uncalled := [listing.function.short_name for listing in never_called(profile)]:
        yield Caveat(f"Picked, but never called: {_some(uncalled)}.")


def _worked_in_the_background(profile: Profile) -> bool:
    """Whether the user's functions were called while it served, as they are by a server that tbprof does not know."""
    background = (call for call in profile.calls if call.label.activity == model.BACKGROUND)
    ended = (c for c in background if c.cost.calls > c.cost.unfinished or not profile.counts_calls)
    return any(call.function.name != "<module>" and profile.is_user_code(call.function) for call in ended)


def _no_requests(profile: Profile) -> str:
    none = "No requests were served, so this is start-up and waiting only."
    if profile.known_server:
        return f"{none} " + (
            f"The run ended before --{profile.traffic} had sent any."
            if profile.traffic
            else profile.known_server.advice
        )
    if profile.traffic or _worked_in_the_background(profile):
        return (
            "No requests were served that tbprof could see, so any work for them is under background. "
            "For a WSGI or ASGI server that it does not hook, add tbprof.middleware."
        )
    return f"{none} Send some, or pass --replay FILE."


def _about_requests(profile: Profile, routes: Sequence[RouteRow]) -> Iterator[Caveat]:
    saw_requests = not any(note.topic == "attached" for note in profile.notes)
    if not (routes or profile.hangs) and saw_requests and profile.served:
        yield Caveat(_no_requests(profile))
    yield from map(Caveat, missed_callbacks(profile))
    for outcome, counts in (
        ("failed (status 400 or above, or an exception)", [(row.errors, row.name) for row in routes]),
        ("came back with no data, which is quicker than real work", [(row.empty, row.name) for row in routes]),
        ("had not finished at the end", [(row.unfinished, row.name) for row in routes if not row.is_stream]),
    ):
        worst = [name for count, name in sorted(counts, reverse=True) if count]
        if worst:
            affected, units = sum(count for count, _ in counts), profile.unit_count
            text = f"{affected:,} of {units:,} {units_noun(routes)}s {outcome}: {_some(worst)}."
            yield Caveat(text, affected >= _MANY_UNITS * units)


def _about_functions(profile: Profile, measure: str, rows: Sequence[FunctionRow]) -> Iterator[Caveat]:
    spent = {part.name: part.own[measure] for part in by_activity(profile)}
    for row in rows:
        if profile.clocks and row.function.name.endswith("source_to_code") and "importlib" in row.function.path:
            many = row.cost.calls >= _COLD_MODULES or not profile.counts_calls
            if many and row.cumtime > _COLD_SHARE * spent.get(model.IMPORTS, 0) > 0:
                yield Caveat(
                    f"The bytecode cache was cold: {row.cumtime / NANOSECONDS:.2f} s went to compiling modules. "
                    "Run again, with PYTHONDONTWRITEBYTECODE unset, for a usual start-up.",
                    vital=False,
                )

    overhead = profile.call_overhead
    busy = sum(time for name, time in spent.items() if name != IDLE)
    if rough := roughest(profile, rows, busy):
        yield Caveat(
            "Times of small calls are rough: check with `tbprof sample`. Tracing took several times as long as the "
            f"work in {_some([row.function.short_name for row in rough])}."
        )
    tiny = [row for row in rows if row.cost.calls >= _TINY_CALLS and row.tottime_per_call < 1.5 * overhead]
    tiny.sort(key=lambda row: -row.cost.calls)
    if tiny and tiny[0].cost.calls * overhead >= _TINY_SHARE * busy:
        names = _some([row.function.short_name for row in tiny])
        yield Caveat(
            f"Tiny functions ({names}) are mostly tracing overhead, {overhead / 1000:.2f} µs a call, "
            "which inflates their callers too. Check with `tbprof both`."
        )

    # Corrected times come from a clock of our own, which can be read for any thread.
    if profile.clocks == ("cpu",) and not profile.corrected and any(row.cost.unfinished for row in rows):
        yield Caveat(
            "yappi cannot read the cpu clock of another thread, so [unfinished] rows leave out those calls' own "
            "time. `tbprof both` has it.",
            vital=False,
        )


def find_warnings(
    profile: Profile, measure: str, rows: Sequence[FunctionRow], routes: Sequence[RouteRow]
) -> list[Caveat]:
    """Give it the whole profile: a filter hides requests, but does not mean that none were served."""
    return [*_about_the_run(profile), *_about_requests(profile, routes), *_about_functions(profile, measure, rows)]
