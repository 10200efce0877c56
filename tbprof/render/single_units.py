"""The stacks of units that hang, and the URLs of the slowest."""

from typing import Any

from tbprof.analysis import times_of_day
from tbprof.analysis.findings import hanging
from tbprof.analysis.profile_analysis import Analysis
from tbprof.analysis.slow_urls import SlowUrl, slow_urls
from tbprof.model import NANOSECONDS, Profile
from tbprof.render.style import Style
from tbprof.render.table import duration, table
from tbprof.terminal import printable

_MOST_HANGS = 5


def hanging_stacks(analysis: Analysis, style: Style) -> list[str]:
    profile, lines = analysis.profile, []
    for hang in sorted(hanging.stand_out(analysis.evidence), key=lambda hang: hang.start)[:_MOST_HANGS]:
        since = times_of_day.moment(profile, hang.start)
        lines.append(f"{hang.label.route}: since {since}, in process {hang.label.process}")
        # The server's own frames, above the user's first, are the same for every request.
        first = next((n for n, (function, _) in enumerate(hang.stack) if profile.is_user_code(function)), 0)
        lines += [f"  {function.file}:{line}  {function.name}" for function, line in hang.stack[first:]]
    heading = style.heading("Still running", "each route's oldest, the innermost call last")
    return [heading, *map(printable, lines)] if lines else []


def url_table(analysis: Analysis, style: Style, top: int) -> list[str]:
    profile = analysis.profile
    urls = sorted((url for urls in slow_urls(profile).values() for url in urls), key=lambda url: -url.duration)
    cells = [(duration(url.duration), times_of_day.moment(profile, url.start), url.target) for url in urls[:top]]
    heading = style.heading("URLs of each route's slowest", "stored by --keep-urls, with whatever data they hold")
    return [heading, table(("took", "at", "path and query"), cells, "rrl")] if cells else []


def urls_as_json(profile: Profile) -> list[dict[str, Any]]:
    def entry(url: SlowUrl) -> dict[str, Any]:
        at = times_of_day.iso(profile, url.start)
        return {"route": url.route, "url": url.target, "seconds": url.duration / NANOSECONDS, "at": at}

    return [entry(url) for urls in slow_urls(profile).values() for url in urls]
