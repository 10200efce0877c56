"""Reads the file that one process wrote, and adds what it holds to a Profile."""

import shlex
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path

from tbprof import model
from tbprof.model import Event, Function, Label, Listing, Note, Process, Profile, Unit
from tbprof.recording import writer
from tbprof.recording.call_graph import add_call_graph
from tbprof.recording.paths import Shortener
from tbprof.recording.records import DamagedError, Record, read_records
from tbprof.recording.sampler_link import SAMPLES_SUFFIX
from tbprof.recording.stack_tree import RecordedTree

_LOADER_ROLE = "Reloader"  # TensorBoard's name for the threads that read logs
_UNTIMED_COROUTINES = (
    "On Python 3.15 yappi cannot follow a coroutine across an await: its time leaves the waiting out, and each "
    "resumption counts as a call. `tbprof both` gets both right."
)


class ProcessFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.tree = RecordedTree()
        self._records: dict[str, list[Record]] = defaultdict(list)
        self._read(path)
        if self._records and path.with_suffix(SAMPLES_SUFFIX).exists():
            self._read(path.with_suffix(SAMPLES_SUFFIX))
        self.marks = {mark["name"]: mark for mark in reversed(self._records["mark"])}

    def _read(self, path: Path) -> None:
        for number, record in read_records(path):
            if not self._records and record["type"] != "process":
                raise DamagedError(path, number, "the file does not begin with a process record")
            if record["type"] != "stacks":
                self._records[record["type"]].append(record)
                continue
            try:
                self.tree.add_checkpoint(record)
            except IndexError:
                raise DamagedError(path, number, "it refers to a stack that the file does not define") from None

    @property
    def header(self) -> Record | None:
        """None if the process was killed, or the disk was full, before a whole line was written."""
        return next(iter(self._records["process"]), None)

    @property
    def end(self) -> Record | None:
        return next(iter(self._records["end"]), None)

    @property
    def search_path(self) -> list[str]:
        return [folder for record in self._records["search_path"] for folder in record["folders"]]

    def _rows(self, kind: str) -> list[list]:  # type: ignore[type-arg]
        return [row for record in self._records[kind] for row in record["rows"]]

    def add_to(self, profile: Profile, process: Process, origin: int, shortener: Shortener) -> None:
        assert self.header is not None
        process.command = shlex.join(self.header["argv"])
        process.profiled = True
        process.complete = self.end is not None
        process.served = process.served or "ready" in self.marks
        if self.end is not None:
            process.cpu = max(process.cpu or 0, self.end["cpu"])
            process.peak_memory = max(process.peak_memory or 0, self.end["memory"])
        threads = self._rows("threads")
        process.threads = dict(Counter(process.threads) | Counter(role for _, role in threads))
        process.thread_roles.update(map(tuple, threads))
        profile.notes += [Note(note["topic"], note["text"]) for note in self._records["note"]]
        for record in self._records["overhead"]:
            profile.call_overhead = record["per_call"]
        self._add_timeline(profile, process, origin)
        self._add_milestones(profile, process, origin, threads[0][0] if threads else process.pid)
        self._add_listings(profile, shortener)
        try:
            self._add_functions(profile, process, shortener)
        except (IndexError, KeyError, ValueError):
            raise DamagedError(self.path, None, "a record refers to something that the file does not define") from None

    def _add_timeline(self, profile: Profile, process: Process, origin: int) -> None:
        pid = process.pid
        for thread_id, role, route, start, duration, status, size, flags in self._rows("requests"):
            outcome = (bool(flags & writer.RAISED), bool(flags & writer.EMPTY), bool(flags & writer.UNFINISHED))
            profile.units.append(Unit(pid, thread_id, role, route, start - origin, duration, status, size, *outcome))
        for kind, name, thread_id, start, *rest in self._rows("events"):
            profile.events.append(Event(kind, name, pid, thread_id, start - origin, *rest))

    def _add_milestones(self, profile: Profile, process: Process, origin: int, main_thread: int) -> None:
        assert self.header is not None
        ready = [mark["time"] for mark in self._records["mark"] if mark["name"] == "ready" and "inherited" not in mark]
        if ready:
            began = self.header["time"]
            profile.events.append(
                Event("startup", "start-up", process.pid, main_thread, began - origin, ready[-1] - began)
            )
        if "loading" in self.marks and "loaded" in self.marks:
            began, ended = self.marks["loading"]["time"], self.marks["loaded"]["time"]
            thread = next((key for key, role in process.thread_roles.items() if role == _LOADER_ROLE), main_thread)
            profile.events.append(
                Event("loading", "first load of the logs", process.pid, thread, began - origin, ended - began)
            )
        elif "loading" in self.marks and not profile.live:
            text = "TensorBoard was still loading its logs at the end, so requests saw part of the data. --tour waits."
            profile.notes.append(Note("loading", text))
        if "data_server" in self.marks:
            text = (
                "TensorBoard's Rust data server loaded the logs, unprofiled. Pass --load_fast=false to load in Python."
            )
            profile.notes.append(Note("data-server", text))

    def _add_listings(self, profile: Profile, shortener: Shortener) -> None:
        known = {listing.function: listing for listing in profile.listings}
        for record in self._records["listing"]:
            function = shortener.function(record["name"], record["path"], record["line"])
            if function not in known:
                known[function] = Listing(function, record["source"], set())
                profile.listings.append(known[function])
            listing = known[function]
            listing.executable.update(record["executable"])
            for line, hits, time in record["rows"]:
                listing.hits[line] = listing.hits.get(line, 0) + hits
                listing.times[line] = listing.times.get(line, 0) + time

    def _add_functions(self, profile: Profile, process: Process, shortener: Shortener) -> None:
        rows = self._rows("functions")
        functions: list[Function | None] = [
            None if flags & writer.IS_PROFILER else shortener.function(name, path, line)
            for name, path, line, flags in rows
        ]
        activities = {record["tag"]: record for record in self._records["activity"]}
        served = defaultdict(set)
        for record in self._records["served"]:
            served[record["tag"]].add(record["route"])
        serves = "ready" in self.marks or profile.expects_requests

        @cache
        def label_of(role: str, tag: int) -> Label:
            if tag in (writer.BASE_TAG, writer.STARTUP_TAG):
                if role == "main" and tag == writer.STARTUP_TAG:
                    return Label(process.pid, role, model.INIT if serves else model.MAIN)
                return Label(process.pid, role, model.LOADING if role == _LOADER_ROLE else model.BACKGROUND)
            activity = activities[tag]
            if activity["kind"] not in model.ACTIVITIES:
                raise ValueError
            route = next(iter(served[tag])) if len(served[tag]) == 1 else activity["route"]
            return Label(process.pid, role, activity["kind"], route)

        profile.coroutines.update(
            f for f, row in zip(functions, rows, strict=True) if f and row[3] & writer.IS_COROUTINE
        )
        for record in self._records["calibration"]:
            self.tree.calibrate(record)
        self.tree.add_to(profile, functions, label_of)
        for record in self._records["calls"]:
            add_call_graph(profile, record, functions, label_of)
            resumable = writer.IS_GENERATOR
            if self._records["coroutines_untimed"]:
                resumable |= writer.IS_COROUTINE
                profile.notes.append(Note("coroutines", _UNTIMED_COROUTINES))
            profile.resumable.update(f for f, row in zip(functions, rows, strict=True) if f and row[3] & resumable)
