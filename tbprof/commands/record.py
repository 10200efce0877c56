"""The main job, from a user's options to the files of a finished run."""

import threading
from dataclasses import dataclass
from pathlib import Path

from tbprof import report, runner
from tbprof.analysis.profile_analysis import Analysis
from tbprof.analysis.warnings import ending
from tbprof.errors import UserError
from tbprof.model import Clock, Profile
from tbprof.modes.mode import Mode
from tbprof.recording import store
from tbprof.targets.choose import USAGE_ERROR, TargetOptions, choose_target
from tbprof.terminal import say
from tbprof.traffic import replay, tour
from tbprof.traffic.address import Address


@dataclass(frozen=True)
class Job:
    target_options: TargetOptions
    out: Path
    duration: float | None = None
    tour: bool = False
    replay: Path | None = None
    repeat: int | None = None
    concurrency: int | None = None
    grace: float = runner.GRACE_SECONDS
    children: bool = True
    clock: Clock | None = None


def _traffic(job: Job) -> runner.Traffic | None:
    repeat, concurrency = job.repeat or 1, job.concurrency or 1
    if job.tour and job.replay:
        raise UserError("give --tour or --replay, not both.", USAGE_ERROR)
    if job.tour:
        return lambda address, stop: tour.run_tour(address, repeat, concurrency, stop)
    if job.replay:
        session = replay.read_session(job.replay)

        def send(address: Address, stop: threading.Event) -> list[str]:
            return replay.replay(session, address, repeat, concurrency, stop)

        return send
    if job.repeat or job.concurrency:
        raise UserError("--repeat and --concurrency need --tour or --replay.", USAGE_ERROR)
    return None


def _why_no_tables(profile: Profile, outcome: runner.Outcome) -> str | None:
    if profile.failed and profile.expects_requests and not profile.served and profile.exit_code is not None:
        return f"TensorBoard {ending(profile.exit_code)} before it began to serve. Its own message is above."
    if profile.calls or profile.listings or profile.units:
        return None
    if any(note.topic == "disk" for note in profile.notes) or any(process.profiled for process in profile.processes):
        return " ".join(note.text for note in profile.notes) or "nothing was measured."
    return runner.agent_trouble(outcome.recording) or "nothing was measured."


def conclude(outcome: runner.Outcome, out: Path, clock: Clock | None = None) -> tuple[Analysis, int]:
    """Write the files of a run that has ended. Returns what to show, and the exit code."""
    failure = outcome.exit_code or 1
    profile = report.load_runs([outcome.recording], out)
    reason = _why_no_tables(profile, outcome)
    if reason is not None:
        stale = f" The profile* files in {out} are from an earlier run." if (out / "profile.txt").exists() else ""
        raise UserError(f"no tables: {reason}{stale}", failure)
    analysis = Analysis(profile, clock)
    faults = [outcome.fault] if outcome.fault else []
    try:
        report.write_files(analysis, out)
        say(f"wrote {out / 'profile*'}")
    except UserError as error:
        faults.append(UserError(f"{error}. Make the files later with `tbprof report {outcome.recording} --write`."))
    for fault in faults:
        say(str(fault))
    incomplete = faults or any(note.topic == "disk" for note in profile.notes)
    return analysis, failure if incomplete else outcome.exit_code


def run(job: Job, mode: Mode) -> tuple[Analysis, int]:
    # Everything that can be found wrong beforehand is, and before a build that may take minutes.
    traffic = _traffic(job)
    store.prepare(job.out)
    plan = runner.Plan(mode, choose_target(job.target_options), job.out, job.duration, traffic, job.grace, job.children)
    with runner.record(plan) as outcome:
        return conclude(outcome, job.out, job.clock)
