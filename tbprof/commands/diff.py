"""From two recordings to their difference."""

from collections.abc import Sequence
from pathlib import Path

from tbprof.analysis.diff import Diff
from tbprof.analysis.profile_analysis import Analysis
from tbprof.analysis.select import Selection
from tbprof.errors import UserError
from tbprof.model import CLOCKS, Measure, Profile
from tbprof.recording import store
from tbprof.report import load_runs


def _last_two(out: Path) -> list[Path]:
    found = store.recordings(out)
    if len(found) < 2:
        held = "only one" if found else "none"
        raise UserError(
            f"a diff needs two runs, and {out / store.FOLDER} has {held}. Record more, or name OLD and NEW."
        )
    return found[-2:]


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


def diff_runs(runs: Sequence[Path], out: Path, clock: str | None, selection: Selection) -> Diff:
    """`runs` are the old and the new. With none given, the last two recordings in `out`."""
    profiles = [load_runs([run], out) for run in runs or _last_two(out)]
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
