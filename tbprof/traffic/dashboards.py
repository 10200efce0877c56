"""What a browser asks of TensorBoard on each dashboard.

Later requests depend on earlier answers, so a visit is a generator: it yields a batch of requests and is sent their
responses. That leaves how they are sent, and timed, to the caller.
"""

import json
from collections import defaultdict
from collections.abc import Generator, Iterable
from typing import Any
from urllib.parse import quote, urlencode

from tbprof.errors import UserError
from tbprof.traffic.address import Address
from tbprof.traffic.client import FormField, Request, Response, encode_multipart

Visit = Generator[list[Request], list[Response], None]

_EXPERIMENT = "/experiment/defaultExperimentId"
_RUNS_PER_REQUEST = 64
_ACCEPT_GZIP = ("Accept-Encoding", "gzip")


class Site:
    """Builds requests under a server's path prefix."""

    def __init__(self, address: Address) -> None:
        self._prefix = quote(address.prefix)

    def get(self, path: str, **query: object) -> Request:
        return Request("GET", self._prefix + path + (f"?{urlencode(query)}" if query else ""), (_ACCEPT_GZIP,))

    def post(self, path: str, fields: Iterable[tuple[str, str]]) -> Request:
        content_type, body = encode_multipart(FormField(name, value) for name, value in fields)
        headers = (_ACCEPT_GZIP, ("X-XSRF-Protected", "1"), ("Content-Type", content_type))
        return Request("POST", self._prefix + path, headers, body)


def active_dashboards(address: Address, listing: Response) -> set[str]:
    """Read the answer to /data/plugins_listing."""
    plugins = listing.json()
    if not isinstance(plugins, dict) or "scalars" not in plugins:
        raise UserError(
            f"--tour needs TensorBoard, but {address.url}data/plugins_listing answered {listing.status} without its "
            "list of dashboards. For another server, use --replay FILE or --duration SECONDS."
        )
    # Early releases list a bare boolean for each plugin.
    return {name for name, about in plugins.items() if (about.get("enabled") if isinstance(about, dict) else about)}


def tags_by_run(index: Response) -> dict[str, dict[str, Any]]:
    """Read a plugin's /tags, which early releases give as lists of names."""
    return {
        run: dict(sorted(tags.items())) if isinstance(tags, dict) else {tag: {} for tag in sorted(tags)}
        for run, tags in sorted(_mapping(index.json()).items())
        if isinstance(tags, dict | list)
    }


def visit_all(address: Address) -> Visit:
    site = Site(address)
    [listing] = yield [site.get("/data/plugins_listing")]
    active = active_dashboards(address, listing)
    [page] = yield [site.get("/")]
    shell = ["/data/environment", "/data/runs"]
    # A release without the time series dashboard has neither the experiment routes nor the multi-run one.
    is_modern = "timeseries" in listing.json()
    if b"index.js" in page.content():
        shell.insert(0, "/index.js")
    if is_modern:
        shell.append(f"{_EXPERIMENT}/data/runs")
    yield [site.get(path) for path in shell]
    if "timeseries" in active:
        yield from _time_series(site)
    if "scalars" in active:
        yield from _scalars(site, multirun=is_modern)
    if "histograms" in active:
        yield from _per_run_and_tag(site, "histograms")
    if "images" in active:
        yield from _images(site)


def _time_series(site: Site) -> Visit:
    root = f"{_EXPERIMENT}/data/plugin/timeseries"
    [response] = yield [site.get(f"{root}/tags")]
    index = _mapping(response.json())

    def section(plugin: str, key: str) -> list[tuple[str, Any]]:
        return sorted(_mapping(_mapping(index.get(plugin)).get(key)).items())

    def cards(wanted: Iterable[dict[str, object]]) -> list[Request]:
        return [site.post(f"{root}/timeSeries", [("requests", json.dumps([card]))]) for card in wanted]

    scalar_tags = sorted({tag for _, tags in section("scalars", "runTagInfo") for tag in tags})
    yield cards({"plugin": "scalars", "tag": tag} for tag in scalar_tags)
    yield cards(
        {"plugin": "histograms", "tag": tag, "run": run}
        for run, tags in section("histograms", "runTagInfo")
        for tag in sorted(tags)
    )
    image_cards = yield cards(
        {"plugin": "images", "tag": tag, "run": run, "sample": sample}
        for tag, runs in section("images", "tagRunSampledInfo")
        for run, about in sorted(runs.items())
        for sample in range(about["maxSamplesPerStep"])
    )
    # A card shows its last step only.
    yield [
        site.get(f"{root}/imageData", imageId=steps[-1]["imageId"])
        for card in image_cards
        for series in card.json() or []
        for steps in _mapping(series.get("runToSeries")).values()
        if steps
    ]


def _scalars(site: Site, multirun: bool) -> Visit:
    if not multirun:
        yield from _per_run_and_tag(site, "scalars")
        return
    [index] = yield [site.get("/data/plugin/scalars/tags")]
    runs_by_tag = defaultdict(list)
    for run, tags in tags_by_run(index).items():
        for tag in tags:
            runs_by_tag[tag].append(("runs", run))
    yield [
        site.post("/data/plugin/scalars/scalars_multirun", [("tag", tag), *runs[start : start + _RUNS_PER_REQUEST]])
        for tag, runs in sorted(runs_by_tag.items())
        for start in range(0, len(runs), _RUNS_PER_REQUEST)
    ]


def _per_run_and_tag(site: Site, plugin: str) -> Visit:
    root = f"/data/plugin/{plugin}"
    [index] = yield [site.get(f"{root}/tags")]
    yield [site.get(f"{root}/{plugin}", tag=tag, run=run) for run, tags in tags_by_run(index).items() for tag in tags]


def _images(site: Site) -> Visit:
    root = "/data/plugin/images"
    [index] = yield [site.get(f"{root}/tags")]
    cards = yield [
        site.get(f"{root}/images", tag=tag, run=run, sample=sample)
        for run, tags in tags_by_run(index).items()
        for tag, about in tags.items()
        for sample in range(about.get("samples", 1))
    ]
    yield [site.get(f"{root}/individualImage?{steps[-1]['query']}") for card in cards if (steps := card.json())]


def _mapping(value: object) -> dict[str, Any]:
    """A failed request leaves its dashboard empty; the caller reports the failure."""
    return value if isinstance(value, dict) else {}
