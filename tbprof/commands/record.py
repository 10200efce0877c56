"""The main job, from a user's options to the files of a finished run."""

import contextlib
from pathlib import Path
from typing import NamedTuple

from tbprof import report, runner
from tbprof.analysis.profile_analysis import Analysis
from tbprof.analysis.warnings import ending
from tbprof.errors import UserError
from tbprof.model import Clock, Profile
from tbprof.model.columns import release_freed_memory
from tbprof.modes.mode import Mode
from tbprof.render.summary import opening
from tbprof.terminal import Progress, say, write_out


class Result(NamedTuple):
    analysis: Analysis
    exit_code: int
    printed: str = ""  # the start of the summary, if it was shown while the files were being written


def _why_no_tables(profile: Profile, outcome: runner.Outcome) -> str | None:
    if profile.failed and profile.known_server and not profile.served and profile.exit_code is not None:
        name = profile.known_server.name
        return f"{name} {ending(profile.exit_code)} before it began to serve. Its own message is above."
    if profile.calls or profile.listings or profile.units:
        return None
    if any(note.topic == "disk" for note in profile.notes) or any(process.profiled for process in profile.processes):
        return " ".join(note.text for note in profile.notes) or "nothing was measured."
    return outcome.agent_trouble or "nothing was measured."


def _analysis(outcome: runner.Outcome, out: Path, clock: Clock | None) -> Analysis:
    profile = report.load_runs([outcome.recording], out)
    reason = _why_no_tables(profile, outcome)
    if reason is not None:
        stale = f" The profile* files in {out} are from an earlier run." if (out / "profile.txt").exists() else ""
        raise UserError(f"no tables: {reason}{stale}", outcome.exit_code or 1)
    return Analysis(profile, clock)


def _print_early(text: str) -> str:
    """Returns what was printed. If that fails, so will the summary, which reports it."""
    with contextlib.suppress(UserError):
        write_out(text)
        return text
    return ""


@report.collector_paused()
def conclude(outcome: runner.Outcome, out: Path, clock: Clock | None = None) -> Result:
    """Write the files of a run that has ended. If it is a large one, the first screen does not wait for them."""
    faults = [outcome.fault] if outcome.fault else []
    with Progress(report.READING) as progress:
        analysis = _analysis(outcome, out, clock)
        release_freed_memory()  # of the stacks that the analysis did not keep
        progress.stage = report.ANALYSING
        first_screen = opening(analysis)
        printed = _print_early(first_screen) if progress.is_slow else ""
        progress.stage = report.WRITING
        try:
            report.write_files(analysis, out)
            say(f"wrote {out / 'profile*'}")
        except UserError as error:
            faults.append(UserError(f"{error}. Make the files later with `tbprof report {outcome.recording} --write`."))
    for fault in faults:
        say(str(fault))
    incomplete = faults or any(note.topic == "disk" for note in analysis.profile.notes)
    return Result(analysis, (outcome.exit_code or 1) if incomplete else outcome.exit_code, printed)


def run(options: runner.RunOptions, mode: Mode, clock: Clock | None = None) -> Result:
    with runner.record(options, mode) as outcome:
        return conclude(outcome, options.out, clock)
