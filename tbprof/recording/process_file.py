"""Reads the file that one process wrote, and adds what it holds to a Profile."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from tbprof import model
from tbprof.model import Event, Function, Label, Listing, Note, Peer, Process, Profile, Units
from tbprof.recording import evidence, held_memory, queues, version_1, writer
from tbprof.recording.call_graph import add_call_graph
from tbprof.recording.call_sums import CallSums
from tbprof.recording.origins import add_origins
from tbprof.recording.paths import Shortener
from tbprof.recording.records import DamagedError, Record, read_records
from tbprof.recording.stack_tree import RecordedTree
from tbprof.recording.steps import StepReader
from tbprof.recording.timeline import Timeline
from tbprof.recording.unmasked import Masker

SAMPLES_SUFFIX = ".samples"  # before format 3, py-spy's samples were in a file beside the process's own

_UNTIMED_COROUTINES = (
    "On Python 3.15 yappi cannot follow a coroutine across an await: its time leaves the waiting out, and each "
    "resumption counts as a call. `tbprof both` gets both right."
)


class ProcessFile:
    def __init__(self, reader: StepReader, origin: int, units: Units, masker: Masker | None) -> None:
        """Moments count from `origin`. The file's units go straight into `units`. An unmasked one needs `masker`."""
        self.path = path = reader.files.path
        self.tree = RecordedTree()
        self._calls = CallSums()
        self._kept = evidence.KeptUnits()
        self._reader, self._origin, self._units, self._masker = reader, origin, units, masker
        self._records: dict[str, list[Record]] = defaultdict(list)
        self._read(reader)
        if self._records and (samples := path.with_suffix(SAMPLES_SUFFIX)).exists():
            self._read((samples, number, record) for number, record in read_records(samples))
        self.marks = {mark["name"]: mark for mark in reversed(self._records["mark"])}
        self._activity_of_role = {r["role"]: r["kind"] for r in self._records["activity"] if "role" in r}

    def _read(self, records: Iterable[tuple[Path, int, Record]]) -> None:
        for path, number, record in records:
            if self._masker is not None:
                self._masker.mask(record)
            if not self._records:
                if record["type"] != "process":
                    raise DamagedError(path, number, "the file does not begin with a process record")
                self._is_version_1 = record.get("version") == 1
                self._timeline = Timeline(record["pid"], self._origin, self._units)
            try:
                self._take(record)
            except IndexError:
                raise DamagedError(path, number, "it refers to something that the file does not define") from None

    def _take(self, record: Record) -> None:
        kind = record["type"]
        if kind in self._timeline.readers:
            self._timeline.readers[kind](record)
        elif kind == "calls":
            self._calls.add(record)
        elif kind == "nodes":
            self.tree.add_nodes(record)
        elif kind == "stacks":
            self.tree.add_checkpoint(record)
        elif kind == "kept_units":
            self._kept.add(record)
        elif kind == "hanging":
            self._records[kind] = [record]
        else:
            if kind == "activity":
                self._timeline.learn_kind(record)
            for entry in (record, *(version_1.implied_by(record) if self._is_version_1 else ())):
                self._records[entry["type"]].append(entry)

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

    @property
    def user_packages(self) -> list[str]:
        return [package for record in self._records["user_code"] for package in record["packages"]]

    @property
    def aliases(self) -> list[tuple[str, str]]:
        return [(record["path"], record["name"]) for record in self._records["alias"]]

    def _rows(self, kind: str) -> list[list]:  # type: ignore[type-arg]
        return [row for record in self._records[kind] for row in record["rows"]]

    def add_to(self, profile: Profile, process: Process, shortener: Shortener, *, is_part: bool) -> None:
        """If the steps that were read are only a part of the run, what they do not refer to is left out."""
        assert self.header is not None
        process.command = shlex.join(self.header["argv"])
        process.profiled = True
        process.complete = self.end is not None or not self._reader.reached_the_last
        process.served = process.served or "ready" in self.marks
        if self.end is not None:
            process.cpu = max(process.cpu or 0, self.end["cpu"])
            process.peak_memory = max(process.peak_memory or 0, self.end["memory"])
        process.threads = dict(Counter(process.threads) | self._timeline.threads)
        process.thread_roles.update(self._timeline.thread_roles)
        profile.events += self._timeline.events()
        profile.collections_left_out += self._timeline.collections_left_out
        profile.resident += self._timeline.resident
        profile.notes += [Note(note["topic"], note["text"]) for note in self._records["note"]]
        profile.peers += [Peer(peer["package"], peer["name"], peer["advice"]) for peer in self._records["peer"]]
        self._add_correction(profile)
        add_origins(profile, self._records, shortener)
        profile.urls += evidence.urls(self._rows("urls"), process.pid, self._origin)
        self._add_milestones(profile, process)
        try:
            if is_part:
                self._leave_out_the_rest(profile)
            self._add_listings(profile, shortener)
            self._add_functions(profile, process, shortener)
        except (IndexError, KeyError, ValueError):
            raise DamagedError(self.path, None, "a record refers to something that the file does not define") from None

    def _leave_out_the_rest(self, profile: Profile) -> None:
        start = self._reader.span[0] if self._reader.span else self._origin
        profile.warm_routes |= {record["route"] for record in self._records["served"] if record.get("time", 0) < start}
        if not self._reader.reached_the_last or not self._reader.takes_open_step:
            self._records["held"] = []  # which is of the process's end
        self.tree.leave_out_unused([*self._kept.nodes(), *(row[0] for row in self._rows("stalls"))])

    def _add_correction(self, profile: Profile) -> None:
        if self._records["correction"]:
            corrected, per_call = (self._records["correction"][-1][key] for key in ("corrected", "per_call"))
        elif self._records["calibration"]:
            corrected, per_call = True, 0
        elif self._calls.clock or self._records["overhead"]:
            corrected, per_call = False, 0
        else:
            return
        if not corrected:
            per_call = next((record["per_call"] for record in reversed(self._records["overhead"])), per_call)
            profile.call_overhead = round(min(max(per_call, 0), 1e9))
        profile.corrected = corrected and profile.corrected is not False

    def _add_milestones(self, profile: Profile, process: Process) -> None:
        origin, main_thread = self._origin, next(iter(self._timeline.thread_roles), process.pid)
        assert self.header is not None
        ready = [mark["time"] for mark in self._records["mark"] if mark["name"] == "ready" and "inherited" not in mark]
        since = self._reader.span[0] if self._reader.span else 0
        if ready and ready[-1] >= since:
            began = self.header["time"]
            profile.events.append(
                Event("startup", "start-up", process.pid, main_thread, began - origin, ready[-1] - began)
            )
        if "loading" in self.marks and self.marks.get("loaded", {}).get("time", -1) >= since:
            began, ended = self.marks["loading"]["time"], self.marks["loaded"]["time"]
            roles = process.thread_roles.items()
            thread = next(
                (key for key, role in roles if self._activity_of_role.get(role) == model.LOADING), main_thread
            )
            profile.events.append(
                Event("loading", "first load of the logs", process.pid, thread, began - origin, ended - began)
            )
        elif "loading" in self.marks and "loaded" not in self.marks and not profile.live:
            name = profile.known_server.name if profile.known_server else "The server"
            text = f"{name} was still loading its logs at the end, so requests saw part of the data."
            profile.notes.append(Note("loading", text if profile.traffic else f"{text} --tour waits."))

    def _add_listings(self, profile: Profile, shortener: Shortener) -> None:
        known = {listing.function: listing for listing in profile.listings}
        for record in self._records["listing"]:
            function = shortener.function(record["name"], record["path"], record["line"])
            if function not in known:
                known[function] = Listing(function, record["source"], set(), corrected=record.get("corrected") is True)
                profile.listings.append(known[function])
            known[function].executable.update(record["executable"])
        for record in (*self._records["listing"], *self._records["line_hits"]):
            listing = known[shortener.function(record["name"], record["path"], record["line"])]
            for line, hits, time in record["rows"]:
                listing.hits[line] = listing.hits.get(line, 0) + hits
                listing.times[line] = listing.times.get(line, 0) + time

    def _add_functions(self, profile: Profile, process: Process, shortener: Shortener) -> None:
        rows = self._rows("functions")
        functions: list[Function | None] = [
            None if flags & writer.IS_PROFILER else shortener.function(name, path, line)
            for name, path, line, flags in rows
        ]
        activities = {record["tag"]: record for record in self._records["activity"] if "role" not in record}
        served = defaultdict(set)
        for record in self._records["served"]:
            served[record["tag"]].add(record["route"])
        serves = "ready" in self.marks or profile.known_server is not None

        @cache
        def label_of(role: str, tag: int) -> Label:
            if tag in (writer.BASE_TAG, writer.STARTUP_TAG):
                if role == "main" and tag == writer.STARTUP_TAG:
                    return Label(process.pid, role, model.INIT if serves else model.MAIN)
                return Label(process.pid, role, self._activity_of_role.get(role, model.BACKGROUND))
            activity = activities[tag]
            route = next(iter(served[tag])) if len(served[tag]) == 1 else activity["route"]
            return Label(process.pid, role, activity["kind"], route)

        def flagged(wanted: int) -> list[Function]:
            return [f for f, (*_, flags) in zip(functions, rows, strict=True) if f and flags & wanted]

        profile.coroutines.update(flagged(writer.IS_COROUTINE))
        for record in self._records["calibration"]:
            self.tree.calibrate(record)
        for record in self._records["held"]:
            self.tree.add_checkpoint(held_memory.as_stacks(record))
            profile.holdings += held_memory.holdings(record, functions, label_of)
            profile.heaps.append(held_memory.heap(record, process.pid, self._origin))
        self.tree.add_to(profile, functions, label_of, beside_calls=bool(self._calls.clock))
        if self._calls.clock:
            add_call_graph(profile, self._calls.as_one_record(), functions, label_of, self.tree.supplement)
            resumable = writer.IS_GENERATOR
            if self._records["coroutines_untimed"]:
                resumable |= writer.IS_COROUTINE
                profile.notes.append(Note("coroutines", _UNTIMED_COROUTINES))
            profile.resumable.update(flagged(resumable))
        if self.tree.steps:
            start = self._reader.span[0] if self._reader.span else self._reader.files.start
            profile.steps.append(self.tree.steps_from(start, self._origin))
        profile.kept_units += self._kept.breakdowns(self.tree, label_of, self._origin)
        profile.stalls += evidence.stalls(self._rows("stalls"), self.tree, process.pid, self._origin)
        profile.gil_waits += evidence.gil_waits(self._rows("gil_holders"), label_of)
        stacks = queues.stacks(self._records["holder_stack"], shortener)
        profile.holds += queues.holds(self._rows("holders"), stacks, self._timeline.queues, process.pid)
        for record in self._records["hanging"]:
            profile.hangs += evidence.hangs(record, stacks, process.pid, self._origin)
        statements = self._rows("statements")
        sums = ((route, *statements[number], *figures) for route, number, *figures in self._rows("query_sums"))
        queries = [*self._records["queries"], {"masked": True, "rows": sums}]
        profile.queries += evidence.queries(queries, process.pid, shortener)
