"""Reads a process's units, events and threads as they come. There can be millions, so no record of them is kept."""

import heapq
from collections import Counter
from collections.abc import Callable
from functools import cache
from operator import attrgetter

from tbprof.model import HTTP, Event, Queue, Resident, Split, Unit, Units
from tbprof.recording.records import Record

# A unit's flags, in the order of its fields: raised, empty, unfinished, interrupted, stream.
_FLAGS = (1, 2, 4, 8, 16)
# A server can start a thread, and collect garbage, for each request.
MOST_COLLECTIONS = 10_000
_MOST_THREAD_IDS = 20_000


@cache
def _outcome(flags: int) -> tuple[bool, ...]:
    return tuple(bool(flags & flag) for flag in _FLAGS)


def _within(waits: list[tuple[Queue, int]], most: int) -> tuple[tuple[Queue, int], ...]:
    """One of a unit's threads can stand in a queue while another works, and such a moment counts as work."""
    if not waits:
        return ()
    times: dict[Queue, int] = {}
    for queue, time in waits:
        if time > 0:
            times[queue] = times.get(queue, 0) + time
    total = sum(times.values())
    return tuple((queue, time if total <= most else time * most // total) for queue, time in times.items())


class Timeline:
    def __init__(self, pid: int, origin: int, units: Units) -> None:
        self._pid, self._origin, self._units = pid, origin, units
        self._kinds: dict[str, str] = {}
        self._shared = cache(str)  # the JSON reader makes each text anew
        self._events: list[Event] = []
        self._collections: list[Event] = []
        self.collections_left_out = 0
        self.resident: list[Resident] = []
        self.queues: dict[int, Queue] = {}
        self.threads: Counter[str] = Counter()
        self.thread_roles: dict[int, str] = {}
        self.readers: dict[str, Callable[[Record], None]] = {
            "requests": self._add_units,
            "queue": self._add_queue,
            "events": self._add_events,
            "threads": self._add_threads,
            "more_threads": self._add_threads,
            "resident": self._add_resident,
        }

    def learn_kind(self, activity: Record) -> None:
        if "unit" in activity:
            self._kinds[activity["route"]] = activity["unit"]

    def _add_queue(self, record: Record) -> None:
        self.queues[record["number"]] = Queue._make(record[name] for name in Queue._fields)

    def _add_units(self, record: Record) -> None:
        names = record.get("columns", [])
        places = [names.index(name) for name in Split._fields] if set(Split._fields) <= set(names) else None
        queues = [(queue, names.index(name)) for n, queue in self.queues.items() if (name := f"queue {n}") in names]
        arrival = (names.index("delay"), names.index("entry")) if {"delay", "entry"} <= set(names) else None
        for thread_id, role, route, start, duration, status, size, flags, *figures in record["rows"]:
            split = Split._make([max(figures[place], 0) for place in places]) if places else None
            facts = (self._pid, thread_id, role, route, start - self._origin, duration, status, size)
            delay, entry = (figures[arrival[0]], self.queues.get(figures[arrival[1]])) if arrival else (0, None)
            waits = _within([(queue, figures[place]) for queue, place in queues], split.wait if split else duration)
            queueing = (min(max(delay, 0), duration), entry, waits)
            self._units.append(Unit._make((*facts, *_outcome(flags), self._kinds.get(route, HTTP), split, *queueing)))

    def _add_events(self, record: Record) -> None:
        shared = self._shared
        for kind, name, thread_id, start, *rest in record["rows"]:
            event = Event(shared(kind), shared(name), self._pid, thread_id, start - self._origin, *rest)
            (self._collections if kind == "gc" else self._events).append(event)
        if len(self._collections) > 2 * MOST_COLLECTIONS:
            self._keep_longest_collections()

    def _keep_longest_collections(self) -> None:
        longest = heapq.nlargest(MOST_COLLECTIONS, self._collections, key=attrgetter("duration"))
        self.collections_left_out += len(self._collections) - len(longest)
        self._collections = sorted(longest, key=attrgetter("start"))

    def events(self) -> list[Event]:
        self._keep_longest_collections()
        return self._events + self._collections

    def _add_threads(self, record: Record) -> None:
        for thread_id, role in record["rows"]:
            self.threads[role] += 1
            if len(self.thread_roles) < _MOST_THREAD_IDS or self.threads[role] <= _MOST_THREAD_IDS // 100:
                self.thread_roles[thread_id] = self._shared(role)

    def _add_resident(self, record: Record) -> None:
        self.resident += [Resident(self._pid, moment - self._origin, size) for moment, size in record["rows"]]
