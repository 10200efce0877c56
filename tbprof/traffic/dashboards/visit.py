"""A whole visit: the page, and then each active dashboard."""

import re
from collections.abc import Callable
from functools import partial

from tbprof.traffic.address import Address
from tbprof.traffic.client import Response
from tbprof.traffic.dashboards import charts, hparams, media, models
from tbprof.traffic.dashboards.site import EXPERIMENT, Site, Visit, read_plugins, read_release, sequence

NO_DATA = "the tour found no dashboard with data, so it only loaded the page: check --logdir"

_DASHBOARDS: dict[str, Callable[[Site], Visit]] = {
    "timeseries": charts.time_series,
    "scalars": charts.scalars,
    "custom_scalars": charts.custom_scalars,
    "images": partial(media.blobs, "images", "individualImage"),
    "audio": partial(media.blobs, "audio", "individualAudio"),
    "graphs": models.graphs,
    "distributions": partial(charts.per_run_and_tag, "distributions"),
    "histograms": partial(charts.per_run_and_tag, "histograms"),
    "text": partial(charts.per_run_and_tag, "text", markdown="true"),
    "pr_curves": partial(charts.per_run_and_tag, "pr_curves"),
    "hparams": hparams.dashboard,
    "mesh": media.mesh,
    "projector": models.projector,
}
# These only tell of a plugin to install, and ask the server for nothing.
_NOTICES = {"profile_redirect", "wit_redirect"}
_PAGE_FILES = re.compile(rb"\b(?:index\.js|chart_worker\.js|icon_bundle\.svg)\b")


def visit_all(address: Address, warnings: list[str]) -> Visit:
    """Adds to `warnings` what the visit leaves out."""
    site = Site(address)
    yield from _page(site)
    active = {name for name, is_active in site.plugins.items() if is_active} - _NOTICES
    if unknown := sorted(active - _DASHBOARDS.keys()):
        warnings.append(
            f"the tour does not know these active dashboards, and left them out: {', '.join(unknown)}. "
            "Use --replay or --drive for them"
        )
    elif not active:
        warnings.append(NO_DATA)
    for name, visit in _DASHBOARDS.items():
        try:
            if name in active:
                yield from visit(site)
        except (AttributeError, LookupError, TypeError) as error:
            # These routes are no public interface, and the TensorBoard under test may have been edited.
            warnings.append(
                f"the tour left the {name} dashboard early, at an answer of unknown shape ({type(error).__name__})"
            )


def _page(site: Site) -> Visit:
    [listing] = yield [site.get("/data/plugins_listing")]
    site.plugins = read_plugins(site.address, listing)
    [page] = yield [site.get("/")]
    named_by_page = _files_named_in(page)
    files = yield [site.get(path) for path in sorted(named_by_page)]
    yield [site.get(path) for path in sorted(_files_named_in(*files) - named_by_page)]
    environment, runs = yield [site.get("/data/environment"), site.get("/data/runs")]
    site.release, site.runs = read_release(environment), sorted(sequence(runs.json()))
    # The experiment routes came with the time series dashboard.
    if "timeseries" in site.plugins:
        yield [site.get(f"{EXPERIMENT}/data/runs")]
    yield from hparams.run_columns(site)


def _files_named_in(*responses: Response) -> set[str]:
    return {f"/{name.decode()}" for response in responses for name in _PAGE_FILES.findall(response.content())}
