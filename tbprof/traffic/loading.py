"""Telling from outside when TensorBoard has loaded its logs. It has no route that says so."""

import contextlib
import os
import threading
import time
from collections.abc import Iterable

from tbprof.terminal import say
from tbprof.traffic.address import PROBE_HEADER, Address
from tbprof.traffic.client import Request, Response
from tbprof.traffic.dashboards import Site, active_dashboards, tags_by_run
from tbprof.traffic.sender import Stopped, answers

_POLL_SECONDS = 0.15
# The Rust data server publishes a run when it has read it, or else every five seconds. Only logs too small to take
# that long can be trusted after a short silence.
_SMALL_LOGS_BYTES = 20_000_000
_SHORT_SILENCE_SECONDS = 0.4
_LONG_SILENCE_SECONDS = 6.0
# Patience for logs that never settle: enough for the Python loader under a profiler to read them once.
_MIN_PATIENCE_SECONDS = 10.0
_MAX_PATIENCE_SECONDS = 600.0
_SLOWEST_BYTES_PER_SECOND = 20_000


def wait_until_loaded(address: Address, stop: threading.Event) -> None:
    """Return once the runs, the tags and the data have stopped changing, or `stop` is set."""
    with contextlib.suppress(Stopped):
        _Watch(address, stop).until_settled()


class _Watch:
    def __init__(self, address: Address, stop: threading.Event) -> None:
        self._address = address
        self._site = Site(address)
        self._stop = stop
        self._began = time.time()

    def until_settled(self) -> None:
        [listing, environment] = self._probe(map(self._site.get, ["/data/plugins_listing", "/data/environment"]))
        active_dashboards(self._address, listing)
        size = _size_of_logs(environment)
        patience = _MAX_PATIENCE_SECONDS
        if size is not None:
            patience = min(patience, _MIN_PATIENCE_SECONDS + size / _SLOWEST_BYTES_PER_SECOND)
        deadline = time.monotonic() + patience

        previous = self._snapshot()
        changed_at = time.monotonic()
        while not self._stop.wait(_POLL_SECONDS):
            asked_at = time.monotonic()
            current = self._snapshot()
            is_small = size is not None and size <= _SMALL_LOGS_BYTES and (size == 0 or bool(current))
            if current != previous:
                previous, changed_at = current, time.monotonic()
            elif asked_at - changed_at >= (_SHORT_SILENCE_SECONDS if is_small else _LONG_SILENCE_SECONDS):
                return
            if asked_at > deadline:
                say(f"the logs are still changing after {patience:.0f} s; going on with what has loaded")
                return

    def _snapshot(self) -> dict[str, object]:
        """The runs, their tags, and how far each run has been read. Empty until a run appears."""
        plugins = ("scalars", "histograms", "images")
        paths = ["/data/runs", *(f"/data/plugin/{plugin}/tags" for plugin in plugins)]
        runs, *indexes = self._probe(map(self._site.get, paths))
        if not runs.json():
            return {}
        snapshot: dict[str, object] = {"runs": runs.json()}
        series: list[Request] = []
        for plugin, index in zip(plugins, indexes, strict=True):
            snapshot[plugin] = by_run = {run: list(tags) for run, tags in tags_by_run(index).items()}
            # A run's events are read in order, so two of its tags stand for the rest.
            series += [
                self._site.get(f"/data/plugin/{plugin}/{plugin}", run=run, tag=tag)
                for run, tags in by_run.items()
                for tag in sorted({*tags[:1], *tags[-1:]})
            ]
        snapshot["data"] = [self._read_up_to(response) for response in self._probe(series)]
        return snapshot

    def _read_up_to(self, series: Response) -> object:
        points = series.json()
        if not points:
            return None
        last = points[-1]
        wall_time, step = (last["wall_time"], last["step"]) if isinstance(last, dict) else last[:2]
        # A point written while we waited means that the loader has caught up with a job that is still running.
        if isinstance(wall_time, int | float) and self._began <= wall_time <= time.time():
            return "live"
        return wall_time, step, len(points)

    def _probe(self, requests: Iterable[Request]) -> list[Response]:
        probes = (request._replace(headers=((PROBE_HEADER, "1"),)) for request in requests)
        return [response for _, response in answers(self._address, probes, 1, self._stop)]


def _size_of_logs(environment: Response) -> int | None:
    """The bytes in the event files that the server reads, or None where they are not in one local folder."""
    about = environment.json()
    logdir = os.path.expanduser(str(about.get("data_location", ""))) if isinstance(about, dict) else ""
    if not os.path.isdir(logdir):
        return None
    size = 0
    for folder, subfolders, names in os.walk(logdir):
        if any(os.path.islink(os.path.join(folder, name)) for name in subfolders):
            return None  # TensorBoard follows links, which may lead anywhere or in a circle.
        for name in names:
            if "tfevents" in name:
                with contextlib.suppress(OSError):
                    size += os.path.getsize(os.path.join(folder, name))
    return size
