"""The dashboards whose cards list a sample's steps, and then fetch the last one."""

from tbprof.traffic.client import Response
from tbprof.traffic.dashboards.site import Site, Visit, sequence, tags_by_run


def blobs(plugin: str, blob_route: str, site: Site) -> Visit:
    """Images and audio."""
    root = f"/data/plugin/{plugin}"
    [index] = yield [site.get(f"{root}/tags")]
    cards = yield [site.get(f"{root}/{plugin}", **sample) for sample in _samples(index)]
    yield [site.get(f"{root}/{blob_route}?{steps[-1]['query']}") for card in cards if (steps := card.json())]


def mesh(site: Site) -> Visit:
    root = "/data/plugin/mesh"
    [index] = yield [site.get(f"{root}/tags")]
    samples = _samples(index)
    cards = yield [site.get(f"{root}/meshes", **sample) for sample in samples]
    part_names = {1: "VERTEX", 2: "FACE", 3: "COLOR"}
    wanted = []
    for sample, card in zip(samples, cards, strict=True):
        parts = sequence(card.json())
        last_step = max((part["step"] for part in parts), default=None)
        kinds = sorted({part["content_type"] for part in parts if part["step"] == last_step} & part_names.keys())
        wanted += [site.get(f"{root}/data", **sample, content_type=part_names[kind], step=last_step) for kind in kinds]
    yield wanted


def _samples(index: Response) -> list[dict[str, object]]:
    return [
        {"tag": tag, "run": run, "sample": sample}
        for run, tags in tags_by_run(index).items()
        for tag, about in tags.items()
        for sample in range(about.get("samples", 1))
    ]
