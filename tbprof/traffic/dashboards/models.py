"""The dashboards that show a model: its graph and its embeddings."""

from typing import Any

from tbprof.traffic.client import Request
from tbprof.traffic.dashboards.site import Site, Visit, mapping, sequence

_MAX_POINTS = 100_000


def graphs(site: Site) -> Visit:
    [index] = yield [site.get("/data/plugin/graphs/info")]
    yield [_first_graph(site, run, about) for run, about in sorted(mapping(index.json()).items())]


def _first_graph(site: Site, run: str, about: dict[str, Any]) -> Request:
    """The graph that a browser shows when this run is chosen."""
    root = "/data/plugin/graphs"
    if about["run_graph"] or not about["tags"]:
        return site.get(f"{root}/graph", run=run, conceptual="false")
    tag, kinds = min(about["tags"].items())
    if kinds["profile"] and not kinds["op_graph"]:
        return site.get(f"{root}/run_metadata", tag=tag, run=run)
    return site.get(f"{root}/graph", run=run, conceptual="false" if kinds["op_graph"] else "true", tag=tag)


def projector(site: Site) -> Visit:
    root = "/data/plugin/projector"
    files = [site.get(f"{root}/{name}") for name in ("index.js", "projector_binary.html", "projector_binary.js")]
    *_, index = yield [site.get("/data/plugin_entry.html", name="projector"), *files, site.get(f"{root}/runs")]
    runs = sorted(sequence(index.json()))
    configs = yield [site.get(f"{root}/info", run=run) for run in runs]
    wanted = []
    for run, config in zip(runs, configs, strict=True):
        for embedding in mapping(config.json()).get("embeddings", []):
            query = {"run": run, "name": embedding["tensorName"]}
            wanted.append(site.get(f"{root}/tensor", **query, num_rows=_MAX_POINTS))
            if embedding.get("metadataPath"):
                wanted.append(site.get(f"{root}/metadata", **query, num_rows=_MAX_POINTS))
            if embedding.get("sprite", {}).get("imagePath"):
                wanted.append(site.get(f"{root}/sprite_image", **query))
            if embedding.get("bookmarksPath"):
                wanted.append(site.get(f"{root}/bookmarks", **query))
    yield wanted
