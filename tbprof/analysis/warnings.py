"""What could make a reader draw the wrong conclusion from this profile."""

import signal
from collections.abc import Iterator, Sequence

from tbprof import model
from tbprof.analysis.functions import FunctionRow
from tbprof.analysis.overview import IDLE, by_activity
from tbprof.analysis.routes import RouteRow
from tbprof.model import NANOSECONDS, Profile

_COLD_MODULES = 20
_COLD_SHARE = 0.1
_TINY_SHARE = 0.03
_TINY_CALLS = 10_000
_NAMED = 3


def ending(exit_code: int) -> str:
    if exit_code >= 0:
        return f"exited with status {exit_code}"
    known = {member.value: member.name for member in signal.Signals}
    return f"was ended by {known.get(-exit_code, f'signal {-exit_code}')}"


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:_NAMED]) + (f" and {len(names) - _NAMED} more" if len(names) > _NAMED else "")


def _about_the_run(profile: Profile) -> Iterator[str]:
    if profile.failed and profile.exit_code is not None:
        when = "" if profile.served or profile.exit_code < 0 else " before it served anything"
        yield f"THE RUN FAILED: the program {ending(profile.exit_code)}{when}. This is the profile up to that point."
    yield from (note.text for note in profile.notes)
    if uncalled := [listing.function.short_name for listing in profile.listings if not listing.hits]:
        yield f"Picked, but never called: {_some(uncalled)}."


def _about_requests(profile: Profile, routes: Sequence[RouteRow]) -> Iterator[str]:
    saw_requests = not any(note.topic == "attached" for note in profile.notes)
    if not routes and saw_requests and (profile.served or profile.known_server):
        remedy = "Send some, or pass --replay FILE. On a server that tbprof does not hook, add tbprof.middleware."
        if profile.known_server:
            remedy = profile.known_server.advice
        yield f"No requests were served, so this is start-up and waiting only. {remedy}"
    for outcome, counts in (
        ("failed (status 400 or above, or an exception)", [(row.errors, row.name) for row in routes]),
        ("came back with no data, which is quicker than real work", [(row.empty, row.name) for row in routes]),
        ("had not finished at the end", [(row.unfinished, row.name) for row in routes]),
    ):
        worst = [name for count, name in sorted(counts, reverse=True) if count]
        if worst:
            affected = sum(count for count, _ in counts)
            yield f"{affected:,} of {len(profile.units):,} requests {outcome}: {_some(worst)}."


def _about_functions(profile: Profile, measure: str, rows: Sequence[FunctionRow]) -> Iterator[str]:
    spent = {part.name: part.own[measure] for part in by_activity(profile)}
    for row in rows:
        if row.function.name.endswith("source_to_code") and "importlib" in row.function.path:
            many = row.cost.calls >= _COLD_MODULES or not profile.counts_calls
            if many and row.cumtime > _COLD_SHARE * spent.get(model.IMPORTS, 0) > 0:
                yield (
                    f"The bytecode cache was cold: {row.cumtime / NANOSECONDS:.2f} s went to compiling modules. "
                    "Run again, with PYTHONDONTWRITEBYTECODE unset, for a usual start-up."
                )

    overhead = profile.call_overhead
    busy = sum(time for name, time in spent.items() if name != IDLE)
    tiny = [row for row in rows if row.cost.calls >= _TINY_CALLS and row.tottime_per_call < 1.5 * overhead]
    tiny.sort(key=lambda row: -row.cost.calls)
    if tiny and tiny[0].cost.calls * overhead >= _TINY_SHARE * busy:
        names = _some([row.function.short_name for row in tiny])
        yield (
            f"Tiny functions ({names}) are mostly tracing overhead, {overhead / 1000:.2f} µs a call, "
            "which inflates their callers too. Check with `tbprof both`."
        )

    if profile.clocks == ("cpu",) and any(row.cost.unfinished for row in rows):
        yield (
            "yappi cannot read the cpu clock of another thread, so [unfinished] rows leave out those calls' own "
            "time. `tbprof both` has it."
        )


def find_warnings(profile: Profile, measure: str, rows: Sequence[FunctionRow], routes: Sequence[RouteRow]) -> list[str]:
    """Give it the whole profile: a filter hides requests, but does not mean that none were served."""
    return [*_about_the_run(profile), *_about_requests(profile, routes), *_about_functions(profile, measure, rows)]
