"""Loads a recording, or any pstats file, as a Profile."""

import os
import re
import time
from collections.abc import Sequence
from pathlib import Path

import psutil

from tbprof.errors import UserError
from tbprof.model import NANOSECONDS, KnownServer, Note, Process, Profile, Units, Window
from tbprof.recording import handshake, store, window
from tbprof.recording.paths import Shortener
from tbprof.recording.process_file import SAMPLES_SUFFIX, ProcessFile
from tbprof.recording.pstats_file import load_pstats
from tbprof.recording.records import Record
from tbprof.recording.run_file import RunFile
from tbprof.recording.steps import Period, StepReader, process_files
from tbprof.recording.totals_file import ALL_STEPS, Coverage, read_coverage, read_totals
from tbprof.recording.unmasked import Masker
from tbprof.recording.window import WHOLE, WindowRequest
from tbprof.recording.writer import RUN_FILE

_PYTHON_COMMAND = re.compile(r"(\S*/)?python[\d.]*t?( |$)")
_LISTED_PROCESSES = 5
_FIRST_FORMAT_WITH_QUEUES = 3
_SILENCE = 20 * NANOSECONDS  # the steps of `sample --pid` take 10 s


def load(path: Path, request: WindowRequest = WHOLE) -> Profile:
    if not os.path.exists(path):
        raise UserError(f"{path} does not exist. Give a recording folder or a pstats file.")
    if not path.is_dir():
        if request:
            raise UserError(f"{request}: {path} is a pstats file, which does not say when anything happened.")
        return load_pstats(path)
    if not (path / RUN_FILE).exists():
        if not store.recordings(path):
            raise UserError(
                f"{path} is not a recording: it has no {RUN_FILE}. Recordings are the folders in {store.FOLDER}/."
            )
        path = store.newest(path)
    with store.files_in_place(path):
        run, coverage = RunFile(path), read_coverage(path)
        return _load_window(run, request, coverage) if request else _load_whole(run, coverage)


def _load_whole(run: RunFile, coverage: Coverage) -> Profile:
    """The totals of a long run, and the steps that are not yet in them."""
    summed = coverage.summed
    rest = [files for files in process_files(run.folder) if summed.get(files.name) != ALL_STEPS]
    readers = [StepReader(files, Period(), summed.get(files.name, 0)) for files in rest]
    if not coverage.summed_until:
        return load_steps(run, readers, run.start)
    origin = coverage.summed_until
    profile = load_steps(run, readers, origin, is_part=True)
    profile.window = Window(0, profile.elapsed or 0)
    profile.earlier = earlier = read_totals(run.folder, profile.mode)
    earlier.elapsed = origin - run.start
    earlier.route_totals = [total.counting_from(earlier.elapsed) for total in earlier.route_totals]
    profile.notes = list(dict.fromkeys([window.on_totals(run, coverage), *profile.notes, *earlier.notes]))
    return profile


def _load_window(run: RunFile, request: WindowRequest, coverage: Coverage) -> Profile:
    period, notes = window.period_of(request, run, coverage)
    origin = int(max(period.since, run.start))
    readers = [StepReader(files, period) for files in process_files(run.folder) if files.may_have(period)]
    profile = load_steps(run, readers, origin, is_part=True, in_window=True)
    spans = [reader.span for reader in readers if reader.span]
    if not spans:
        raise UserError(f"{request}: no process was being recorded then.")
    start, end = min(start for start, _ in spans) - origin, max(end for _, end in spans) - origin
    profile.window = Window(start, end, window.as_arguments(request, run, period))
    profile.elapsed = end - start
    profile.notes = notes + profile.notes
    for process in profile.processes:
        process.cpu = process.peak_memory = None  # which are of its whole life
    return profile


def _described(run: RunFile, origin: int) -> Profile:
    header, folder = run.header, run.folder
    return Profile(
        header["mode"],
        run.measures,
        target=header["target"],
        source=str(folder),
        again=tuple(header.get("again", ())) if _is_here(header["cwd"]) else (),
        traffic=header.get("traffic") or "",
        started=header["started"],
        clock=run.clock and run.clock.counting_from(origin),
        keeps_urls=header.get("keeps_urls", False),
        live=run.live,
        newest=folder.parent.name == store.FOLDER and store.recordings(folder.parent.parent)[-1:] == [folder],
        sample_interval=header["sample_interval"],
    )


def _masker(run: RunFile, readers: Sequence[StepReader]) -> Masker | None:
    if run.header.get("masked"):
        return None
    paths = [*(reader.files.path for reader in readers), *run.folder.glob(f"[0-9]*{SAMPLES_SUFFIX}")]
    masker = Masker(run.header["cwd"], paths)
    for record in run.records:
        masker.mask(record)
    return masker


def load_steps(
    run: RunFile, readers: Sequence[StepReader], origin: int, *, is_part: bool = False, in_window: bool = False
) -> Profile:
    """What `readers` give, with moments that count from `origin`. A window leaves out processes with no step in it."""
    masker = _masker(run, readers)
    profile = _described(run, origin)
    processes = _apply_run_records(profile, run.records, origin)

    profile.units = units = Units()
    files = [ProcessFile(reader, origin, units, masker) for reader in readers]
    wanted = (file for file, reader in zip(files, readers, strict=True) if reader.span or not in_window)
    headed = sorted(((file.header, file) for file in wanted if file.header), key=lambda pair: pair[0]["time"])
    profile.library_roots = tuple({os.path.join(header["stdlib"], "") for header, _ in headed})
    profile.script_folders = tuple({os.path.dirname(header.get("executable", "")) for header, _ in headed} - {""})
    search_paths = (root for file in files for root in file.search_path)
    shortener = Shortener([run.header["cwd"], *profile.library_roots, *search_paths])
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
        file.add_to(profile, process, shortener, is_part=is_part)
        saved_at[pid] = file.tree.saved_at and file.tree.saved_at - run.start
    # Of the others that tbprof saw, nobody knows when they ran.
    profile.processes = [process for process in processes.values() if process.profiled or not is_part]
    profile.user_packages = profile.user_packages or tuple(sorted({p for file in files for p in file.user_packages}))
    if profile.live:
        profile.elapsed = max(time.monotonic_ns() - origin, 0)
    elif profile.elapsed is None:
        last_end = max((unit.start + unit.duration for unit in profile.units), default=0)
        profile.elapsed = max([*(moment + run.start - origin for moment in saved_at.values()), last_end]) or None

    notes = [Note("unavailable", reason) for reason in refusals.values()]
    notes += [_write_fault(code) for code in handshake.write_errors(str(run.folder))]
    notes += _silent_processes(run, readers) + _missing_parts(profile, saved_at)
    if profile.units and run.header["version"] < _FIRST_FORMAT_WITH_QUEUES:
        notes.append(Note("arrival", "Latencies leave the queue out, as an earlier tbprof made this recording."))
    if run.header["children"]:
        notes += _unprofiled_pythons([process for process in profile.processes if process.pid not in refusals])
    profile.notes = list(dict.fromkeys(notes + profile.notes))
    return profile


def _is_here(folder: str) -> bool:
    """A run's command means the same only in the folder that it was given in."""
    try:
        return os.path.samefile(folder, ".")
    except (OSError, ValueError):
        return False


def _apply_run_records(profile: Profile, records: list[Record], origin: int) -> dict[int, Process]:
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
            profile.elapsed = max(record["time"] - origin, 0)
            profile.exit_code, profile.stopped = record["status"], record["stopped"]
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


def _silent_processes(run: RunFile, readers: Sequence[StepReader]) -> list[Note]:
    """The agent needs the GIL to write a step."""
    if not (run.live and run.clock):
        return []
    ends = ((reader.files, reader.last_step_end) for reader in readers if reader.reached_the_last)
    late = [(end, files) for files, end in ends if end and time.monotonic_ns() - end > _SILENCE]
    return [
        Note(
            "silent",
            f"Process {files.pid} has been silent since {run.clock.at(end):%H:%M:%S}: one call is holding the GIL, or "
            f"it is stopped. `tbprof sample --pid {files.pid}` sees its stack from outside.",
        )
        for end, files in late
        if psutil.pid_exists(files.pid) and not files.orderly_end()
    ]


def _missing_parts(profile: Profile, saved_at: dict[int, int]) -> list[Note]:
    cut_off = [process for process in profile.processes if process.profiled and not process.complete]
    if profile.live and (cut_off or not any(process.profiled for process in profile.processes)):
        held = "This shows its last checkpoint." if profile.paths else "It has saved no function figures yet."
        return [Note("live", f"The run is still going. {held}")]
    if not cut_off:
        return []
    checkpoint = min(saved_at[process.pid] for process in cut_off)
    if profile.sample_interval and "cpu" not in profile.clocks:  # py-spy keeps its samples outside the server
        missing = "the requests of the last moments are missing"
    elif not profile.clocks and {heap.process for heap in profile.heaps} >= {process.pid for process in cut_off}:
        missing = "what it held is shown as it was when memory ran short"
    elif not profile.clocks:
        missing = "all that it held is missing, though its requests and its resident memory over time are kept"
    elif profile.listings:
        missing = "the hits of the last two seconds are missing"
    elif checkpoint:
        missing = f"what came after the checkpoint at {checkpoint / NANOSECONDS:.1f} s is missing"
    else:
        missing = "the function times from there are missing, though earlier requests are kept"
    return [
        Note("missing", f"{_name_some(cut_off)} ended without saving (killed, crashed or unable to write): {missing}.")
    ]


def _unprofiled_pythons(processes: list[Process]) -> list[Note]:
    missed = [process for process in processes if not process.profiled and _PYTHON_COMMAND.match(process.command)]
    if not missed:
        return []
    cause = "Python was older than 3.10, or ran with -I, -E or -S, or without the PYTHONPATH that tbprof set"
    cause += ", or as a user who may not write to the recording"
    return [Note("unprofiled", f"{_name_some(missed)} ran unprofiled: {cause}.")]
