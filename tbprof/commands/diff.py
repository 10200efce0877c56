"""From two recordings to their difference."""

from collections.abc import Sequence
from functools import cache
from itertools import combinations
from pathlib import Path

from tbprof.analysis.diff import Diff
from tbprof.analysis.profile_analysis import Analysis
from tbprof.analysis.select import Selection
from tbprof.errors import UserError
from tbprof.model import CLOCKS, NANOSECONDS, Measure, Profile
from tbprof.recording import store
from tbprof.recording.records import read_records
from tbprof.recording.step_writer import STEP_NANOSECONDS
from tbprof.recording.window import WHOLE, Bound, WindowRequest
from tbprof.recording.writer import RUN_FILE
from tbprof.report import load_runs
from tbprof.terminal import say


def _measures(recording: Path) -> set[str]:
    """Read from its first line alone, as a whole recording may take seconds to load."""
    _, run = next(read_records(recording / RUN_FILE), (0, {}))
    return set(run.get("measures") or run.get("clocks", ()))


def _can_be_compared(profile: Profile) -> bool:
    never_began = profile.failed and bool(profile.known_server) and not profile.served
    return bool(profile.calls) and not never_began


def _newest_pair(out: Path, clock: str | None) -> list[Profile]:
    """The newest two with function times on one clock. Failing that the last two, whose routes may still compare."""
    found = store.recordings(out)
    if len(found) < 2:
        held = "only one" if found else "none"
        raise UserError(
            f"a diff needs two runs, and {out / store.FOLDER} has {held}. Record more, or name OLD and NEW."
        )
    measures, loaded = cache(_measures), cache(lambda recording: load_runs([recording], out))
    for new, old in combinations(reversed(found), 2):
        shared = measures(old) & measures(new)
        if (clock in shared if clock else shared) and _can_be_compared(loaded(new)) and _can_be_compared(loaded(old)):
            if passed := [each.name for each in found if each > old and each != new]:
                say(f"passed over what cannot be compared with these two: {', '.join(passed)}")
            return [loaded(old), loaded(new)]
    return [loaded(recording) for recording in found[-2:]]


def _shared_clock(profiles: Sequence[Profile]) -> str:
    stated = [profile.measures for profile in profiles if profile.states_clock]
    for clock in stated[0] if stated else CLOCKS:
        if all(clock in clocks for clocks in stated):
            return clock
    old, new = profiles
    before, after = (Measure.named(profile.measures[0]).title for profile in profiles)
    raise UserError(
        f"cannot compare {before} ({old.source}) with {after} ({new.source}). Record both runs on one clock."
    )


def _window_before(profile: Profile) -> WindowRequest:
    """As long as the profile's own."""
    assert profile.window is not None and profile.clock is not None
    start, end = profile.window.start, profile.window.end
    since, until = (profile.clock.at(moment) for moment in (2 * start - end, start))
    if until.timestamp() <= profile.started + STEP_NANOSECONDS / NANOSECONDS:
        raise UserError("nothing was recorded before that window. Give the other with --old-since and --old-until.")
    return WindowRequest(*(Bound(time.isoformat(timespec="seconds"), time) for time in (since, until)))


def _profiles(
    runs: Sequence[Path], out: Path, clock: str | None, window: WindowRequest, old_window: WindowRequest
) -> list[Profile]:
    if len(runs) == 2:
        return [load_runs(runs[:1], out, old_window or window), load_runs(runs[1:], out, window)]
    if not window:
        return _newest_pair(out, clock)
    new = load_runs(runs, out, window)
    return [load_runs([Path(new.source)], out, old_window or _window_before(new)), new]


def diff_runs(
    runs: Sequence[Path],
    out: Path,
    clock: str | None,
    selection: Selection,
    window: WindowRequest = WHOLE,
    old_window: WindowRequest = WHOLE,
) -> Diff:
    """`runs` are the old and the new, or with a window one for both. With none given, the newest in `out`."""
    profiles = _profiles(runs, out, clock, window, old_window)
    clock = clock or _shared_clock(profiles)
    sides = []
    for profile in profiles:
        try:
            sides.append(Analysis(profile, clock if profile.states_clock else None, selection))
        except UserError as error:
            raise UserError(f"{profile.source}: {error}") from error
    diff = Diff(*sides)
    if not diff.has_functions and not all(side.routes for side in sides):
        empty = next(side.profile for side in sides if not side.profile.calls)
        under = f" under this filter ({selection})" if str(selection) else ""
        raise UserError(f"nothing to compare: {empty.source} has no function times{under}, and a run has no requests.")
    return diff
