"""Loads a recording, or any pstats file, as a Profile."""

import os
import re
import time
from pathlib import Path

from tbprof.errors import UserError
from tbprof.model import NANOSECONDS, KnownServer, Note, Process, Profile, Units
from tbprof.recording import handshake, store, version_1
from tbprof.recording.paths import Shortener
from tbprof.recording.process_file import ProcessFile
from tbprof.recording.pstats_file import load_pstats
from tbprof.recording.records import DamagedError, Record, read_records
from tbprof.recording.sampler_link import SAMPLES_SUFFIX
from tbprof.recording.unmasked import Masker
from tbprof.recording.writer import RUN_FILE

_PYTHON_COMMAND = re.compile(r"(\S*/)?python[\d.]*t?( |$)")
_LISTED_PROCESSES = 5


def load(path: Path) -> Profile:
    if not os.path.exists(path):
        raise UserError(f"{path} does not exist. Give a recording folder or a pstats file.")
    if not path.is_dir():
        return load_pstats(path)
    if (path / RUN_FILE).exists():
        return _load_recording(path)
    if store.recordings(path):
        return _load_recording(store.newest(path))
    raise UserError(f"{path} is not a recording: it has no {RUN_FILE}. Recordings are the folders in {store.FOLDER}/.")


def _load_recording(folder: Path) -> Profile:
    # Asked first: a run that ends in the meantime must not look as if it had been killed.
    live = store.is_live(folder)
    records = [record for _, record in read_records(folder / RUN_FILE)]
    if not records or records[0]["type"] != "run":
        raise DamagedError(folder / RUN_FILE, None, "it does not begin with a run record" if records else "it is empty")
    run = records[0]
    records += version_1.implied_by(run)
    measures = tuple(dict.fromkeys(run["clocks"] + run.get("measures", [])))
    if not measures or run["clocks"] not in ([], ["wall"], ["cpu"], ["wall", "cpu"]) or not 0 <= run["started"] < 1e11:
        raise DamagedError(folder / RUN_FILE, 1, "its run record has no valid clocks or start")
    paths = sorted(folder.glob("[0-9]*.jsonl"))
    masker = None if run.get("masked") else Masker(run["cwd"], [*paths, *folder.glob(f"[0-9]*{SAMPLES_SUFFIX}")])
    if masker is not None:
        for record in records:
            masker.mask(record)
    profile = Profile(
        run["mode"],
        measures,
        target=run["target"],
        source=str(folder),
        again=tuple(run.get("again", ())) if _is_here(run["cwd"]) else (),
        traffic=run.get("traffic") or "",
        started=run["started"],
        live=live,
        newest=folder.parent.name == store.FOLDER and store.recordings(folder.parent.parent)[-1:] == [folder],
        sample_interval=run["sample_interval"],
    )
    processes = _apply_run_records(profile, records)

    profile.units = units = Units()
    files = [ProcessFile(path, run["time"], units, masker) for path in paths]
    headed = sorted(((file.header, file) for file in files if file.header), key=lambda pair: pair[0]["time"])
    profile.library_roots = tuple({os.path.join(header["stdlib"], "") for header, _ in headed})
    profile.script_folders = tuple({os.path.dirname(header.get("executable", "")) for header, _ in headed} - {""})
    shortener = Shortener([run["cwd"], *profile.library_roots, *(root for file in files for root in file.search_path)])
    for file in files:
        shortener.rename(file.aliases)
    refusals: dict[int, str] = {}
    saved_at: dict[int, int] = {}
    for header, file in headed:
        pid = header["pid"]
        process = processes.setdefault(pid, Process(pid, header["parent"], " ".join(header["argv"])))
        if "unavailable" in file.marks:
            refusals[pid] = str(file.marks["unavailable"].get("reason"))
            continue
        # A Bazel launcher that tbprof cannot profile may exec a Python that it can.
        refusals.pop(pid, None)
        file.add_to(profile, process, shortener)
        saved_at[pid] = file.tree.saved_at and file.tree.saved_at - run["time"]
    profile.processes = list(processes.values())
    profile.user_packages = profile.user_packages or tuple(sorted({p for file in files for p in file.user_packages}))
    if profile.live:
        profile.elapsed = max(time.monotonic_ns() - run["time"], 0)
    elif profile.elapsed is None:
        last_end = max((unit.start + unit.duration for unit in profile.units), default=0)
        profile.elapsed = max([*saved_at.values(), last_end]) or None

    notes = [Note("unavailable", reason) for reason in refusals.values()]
    notes += [_write_fault(code) for code in handshake.write_errors(str(folder))]
    notes += _missing_parts(profile, saved_at)
    if run["children"]:
        notes += _unprofiled_pythons([process for process in profile.processes if process.pid not in refusals])
    profile.notes = list(dict.fromkeys(notes + profile.notes))
    return profile


def _is_here(folder: str) -> bool:
    """A run's command means the same only in the folder that it was given in."""
    try:
        return os.path.samefile(folder, ".")
    except (OSError, ValueError):
        return False


def _apply_run_records(profile: Profile, records: list[Record]) -> dict[int, Process]:
    processes: dict[int, Process] = {}
    for record in records:
        if record["type"] == "observed":
            process = processes.setdefault(record["pid"], Process(record["pid"], record["parent"], ""))
            process.command, process.cpu, process.peak_memory = (
                record["command"],
                record["cpu"],
                record["memory"] or None,
            )
        elif record["type"] == "note":
            profile.notes.append(Note(record["topic"], record["text"]))
        elif record["type"] == "known_server":
            profile.known_server = KnownServer(record["name"], record["advice"])
        elif record["type"] == "user_code":
            profile.user_packages = tuple(record["packages"])
        elif record["type"] == "ended":
            profile.elapsed = max(record["time"] - records[0]["time"], 0)
            profile.exit_code, profile.stopped, profile.live = record["status"], record["stopped"], False
    if profile.exit_code is None and not profile.live:
        profile.notes.append(Note("missing", "tbprof could not close this recording, so how the run ended is unknown."))
    return processes


def _write_fault(code: int) -> Note:
    reason = os.strerror(code) if code < 1000 else "unknown error"
    return Note("disk", f"Part of the recording could not be written: {reason}. Make room, or give another --out.")


def _name_some(processes: list[Process]) -> str:
    pids = ", ".join(str(process.pid) for process in processes[:_LISTED_PROCESSES])
    more = len(processes) - _LISTED_PROCESSES
    return f"Process{'es' if len(processes) > 1 else ''} {pids}" + (f" and {more} more" if more > 0 else "")


def _missing_parts(profile: Profile, saved_at: dict[int, int]) -> list[Note]:
    cut_off = [process for process in profile.processes if process.profiled and not process.complete]
    if not cut_off:
        return []
    checkpoint = min(saved_at[process.pid] for process in cut_off)
    if profile.live:
        held = "This shows its last checkpoint." if profile.paths else "It has saved no function figures yet."
        return [Note("live", f"The run is still going. {held}")]
    if profile.sample_interval:
        missing = "the requests of the last moments are missing"
    elif not profile.clocks:
        missing = "all that it held is missing, though its requests and its resident memory over time are kept"
    elif profile.listings:
        missing = "the hits of the last two seconds, and of lines that were still running, are missing"
    elif checkpoint:
        missing = f"what came after the checkpoint at {checkpoint / NANOSECONDS:.1f} s is missing"
    else:
        missing = "the function times from there are missing, though earlier requests are kept"
    return [
        Note("missing", f"{_name_some(cut_off)} ended without saving (SIGKILL, a crash or a failed write): {missing}.")
    ]


def _unprofiled_pythons(processes: list[Process]) -> list[Note]:
    missed = [process for process in processes if not process.profiled and _PYTHON_COMMAND.match(process.command)]
    if not missed:
        return []
    cause = "Python was older than 3.10, or ran with -I, -E or -S, or without the PYTHONPATH that tbprof set"
    cause += ", or as a user who may not write to the recording"
    return [Note("unprofiled", f"{_name_some(missed)} ran unprofiled: {cause}.")]
