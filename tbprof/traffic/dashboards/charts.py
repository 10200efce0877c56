"""The dashboards that draw series over steps."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from tbprof.traffic.client import Request
from tbprof.traffic.dashboards.site import EXPERIMENT, Site, Visit, mapping, tags_by_run

_RUNS_PER_REQUEST = 64


def time_series(site: Site) -> Visit:
    root = f"{EXPERIMENT}/data/plugin/timeseries"
    [response] = yield [site.get(f"{root}/tags")]
    index = mapping(response.json())

    def section(plugin: str, key: str) -> list[tuple[str, Any]]:
        return sorted(mapping(mapping(index.get(plugin)).get(key)).items())

    def cards(wanted: Iterable[dict[str, object]]) -> list[Request]:
        return [site.post_form(f"{root}/timeSeries", [("requests", json.dumps([card]))]) for card in wanted]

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
        for steps in mapping(series.get("runToSeries")).values()
        if steps
    ]


def scalars(site: Site) -> Visit:
    # The multi-run route came with the time series dashboard.
    if "timeseries" not in site.plugins:
        yield from per_run_and_tag("scalars", site)
        return
    [index] = yield [site.get("/data/plugin/scalars/tags")]
    runs_by_tag = defaultdict(list)
    for run, tags in tags_by_run(index).items():
        for tag in tags:
            runs_by_tag[tag].append(("runs", run))
    yield [
        site.post_form(
            "/data/plugin/scalars/scalars_multirun", [("tag", tag), *runs[start : start + _RUNS_PER_REQUEST]]
        )
        for tag, runs in sorted(runs_by_tag.items())
        for start in range(0, len(runs), _RUNS_PER_REQUEST)
    ]


def per_run_and_tag(plugin: str, site: Site, **query: str) -> Visit:
    root = f"/data/plugin/{plugin}"
    [index] = yield [site.get(f"{root}/tags")]
    yield [
        site.get(f"{root}/{plugin}", **query, run=run, tag=tag)
        for run, tags in tags_by_run(index).items()
        for tag in tags
    ]


def custom_scalars(site: Site) -> Visit:
    root = "/data/plugin/custom_scalars"
    [layout] = yield [site.get(f"{root}/layout")]
    yield [
        site.get(f"{root}/scalars", run=run, tag=_tag_pattern(chart))
        for category in mapping(layout.json()).get("category", [])
        for chart in category.get("chart", [])
        for run in site.runs
    ]


def _tag_pattern(chart: dict[str, Any]) -> str:
    patterns: list[str] = chart.get("multiline", {}).get("tag", [])
    for series in chart.get("margin", {}).get("series", []):
        patterns += [re.escape(series.get(part, "")) for part in ("value", "lower", "upper")]
    return patterns[0] if len(patterns) == 1 else "|".join(f"({pattern})" for pattern in patterns)
