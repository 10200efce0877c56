"""Hyperparameters, which have a dashboard and are also columns of every page's table of runs."""

from tbprof.traffic.dashboards.site import EXPERIMENT, EXPERIMENT_ID, Site, Visit, mapping

_STATUSES = ["STATUS_UNKNOWN", "STATUS_SUCCESS", "STATUS_FAILURE", "STATUS_RUNNING"]
# From this release on, the page asks for the columns, and requests have fields that earlier servers refuse.
_COLUMNS_SINCE = (2, 16)


def run_columns(site: Site) -> Visit:
    if "hparams" in site.plugins and site.release >= _COLUMNS_SINCE:
        yield from _table(site, EXPERIMENT, 1_000_000, experimentName=EXPERIMENT_ID, includeMetrics=False)


def dashboard(site: Site) -> Visit:
    yield from _table(site, "", 100, experimentName="")


def _table(site: Site, prefix: str, rows: int, **shared: object) -> Visit:
    root = f"{prefix}/data/plugin/hparams"
    limit, include = ({"hparamsLimit": 1000}, {"includeInResult": True}) if site.release >= _COLUMNS_SINCE else ({}, {})
    [response] = yield [site.post_json(f"{root}/experiment", shared | limit)]
    experiment = mapping(response.json())
    columns = [{"hparam": hparam["name"], **include} for hparam in experiment.get("hparamInfos", [])]
    columns += [{"metric": metric["name"], **include} for metric in experiment.get("metricInfos", [])]
    page = {"allowedStatuses": _STATUSES, "colParams": columns, "startIndex": 0, "sliceSize": rows}
    yield [site.post_json(f"{root}/session_groups", shared | page)]
