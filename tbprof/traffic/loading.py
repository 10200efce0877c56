"""Telling from outside when TensorBoard has loaded its logs. It has no route that says so."""

import contextlib
import os
import threading
import time
from collections.abc import Callable, Iterable

from tbprof.terminal import say
from tbprof.traffic.address import PROBE_HEADER, Address
from tbprof.traffic.client import Request, Response
from tbprof.traffic.dashboards.site import Site, read_plugins, sequence, tags_by_run
from tbprof.traffic.progress import Progress
from tbprof.traffic.sender import Stopped, answers

_WATCHED_PLUGINS = ("scalars", "histograms", "images")
_POLL_SECONDS = 0.15
_MARK_POLL_SECONDS = 0.02
# Count seldom, as each count takes the GIL from the loader that is being profiled.
_COUNT_SECONDS = 3.0
# The Rust data server publishes a run when it has read it, or else every five seconds. Only logs too small to take
# that long can be trusted after a short silence.
_SMALL_LOGS_BYTES = 20_000_000
_SHORT_SILENCE_SECONDS = 0.4
_LONG_SILENCE_SECONDS = 6.0
# How long to wait for logs that keep changing. It is enough for the profiled Python loader to read them once.
_MIN_PATIENCE_SECONDS = 10.0
_MAX_PATIENCE_SECONDS = 600.0
_SLOWEST_BYTES_PER_SECOND = 20_000


def wait_until_loaded(address: Address, stop: threading.Event, is_loaded: Callable[[], bool] | None = None) -> None:
    """Return once the logs have loaded, or `stop` is set.

    `is_loaded` is given if the agent can see the loader. Otherwise, wait until the runs, tags and data stop changing.
    """
    with contextlib.suppress(Stopped), Progress("loading the logs", "runs have data", only_if_slow=True) as progress:
        watch = _Watch(address, stop, progress)
        if is_loaded is None:
            watch.until_settled()
        else:
            watch.until(is_loaded)
        watch.until_projector_is_listed()


class _Watch:
    def __init__(self, address: Address, stop: threading.Event, progress: Progress) -> None:
        self._address = address
        self._site = Site(address)
        self._stop = stop
        self._progress = progress
        self._began = time.time()

    def until(self, is_loaded: Callable[[], bool]) -> None:
        counted_at = time.monotonic()
        while not is_loaded() and not self._stop.wait(_MARK_POLL_SECONDS):
            if time.monotonic() - counted_at >= _COUNT_SECONDS:
                self._indexes()
                counted_at = time.monotonic()

    def until_projector_is_listed(self) -> None:
        """TensorBoard looks for embeddings only when asked for its dashboards, and answers before it knows."""
        [runs] = self._probe([self._site.get("/data/plugin/projector/runs")])
        deadline = time.monotonic() + _MIN_PATIENCE_SECONDS
        while runs.json() and time.monotonic() < deadline:
            [listing] = self._probe([self._site.get("/data/plugins_listing")])
            if read_plugins(self._address, listing).get("projector", True) or self._stop.wait(_MARK_POLL_SECONDS):
                return

    def until_settled(self) -> None:
        [listing, environment] = self._probe(map(self._site.get, ["/data/plugins_listing", "/data/environment"]))
        read_plugins(self._address, listing)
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

    def _indexes(self) -> tuple[list[str], dict[str, dict[str, list[str]]]]:
        """The runs, and each plugin's tags by run. Updates the progress."""
        paths = ["/data/runs", *(f"/data/plugin/{plugin}/tags" for plugin in _WATCHED_PLUGINS)]
        listed, *responses = self._probe(map(self._site.get, paths))
        runs = sequence(listed.json())
        indexes = {
            plugin: {run: list(tags) for run, tags in tags_by_run(response).items() if tags}
            for plugin, response in zip(_WATCHED_PLUGINS, responses, strict=True)
        }
        with_data = len({run for by_run in indexes.values() for run in by_run})
        # The Rust loader lists a run only once it has read it, so then the total is not known.
        self._progress.reach(with_data, len(runs) if len(runs) > with_data else None)
        return runs, indexes

    def _snapshot(self) -> list[object]:
        """The runs, their tags, and how far each run has been read. Empty until a run appears."""
        runs, indexes = self._indexes()
        # A run's events are read in order, so two of its tags stand for the rest.
        series = [
            self._site.get(f"/data/plugin/{plugin}/{plugin}", run=run, tag=tag)
            for plugin, by_run in indexes.items()
            for run, tags in by_run.items()
            for tag in sorted({tags[0], tags[-1]})
        ]
        return [runs, indexes, *map(self._read_up_to, self._probe(series))] if runs else []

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
