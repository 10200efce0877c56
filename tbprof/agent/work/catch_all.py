"""Splits a route that takes any path, as a content system's does, by the template that each request renders first.

The view has done much of its work by then. So each path has its own tag, whose work goes to the name that it led to.
"""

from __future__ import annotations

import re
from functools import lru_cache

from tbprof.agent import labels
from tbprof.agent.work import routes, unit
from tbprof.agent.work.unit import Unit

_TAKES_ANY_PATH = re.compile(r"(<path(:\w+)?>|:path\}|(/\)|\.)[*+]\)?)/?$")
_MOST_PATHS = 200


class _Undecided(routes.Route):
    """Bears the plain rule's name."""


_undecided: dict[tuple[str, str], _Undecided] = {}


@lru_cache(maxsize=1024)
def takes_any_path(rule: str) -> bool:
    return _TAKES_ANY_PATH.search(rule) is not None


def await_template(request: Unit, path: str) -> None:
    """Call under PROFILER, when the request has been named after such a rule. `path` is never written."""
    name = request.route.route
    # Past the limit, the pages of one folder share a tag, as they tend to be of one type.
    for limit, key in ((_MOST_PATHS, path), (2 * _MOST_PATHS, path.rstrip("/").rpartition("/")[0] + "/*")):
        if (name, key) not in _undecided and len(_undecided) < limit:
            _undecided[name, key] = _Undecided(request.route.unit_kind, name)
        if (name, key) in _undecided:
            request.move_to(_undecided[name, key])
            return


@labels.untraced
def note_template(name: object, path: object) -> None:
    """One that was not read from a file may have any text for a name."""
    request = unit.current()
    if request is None or request.route.__class__ is not _Undecided:
        return
    if type(name) is str and type(path) is str and path.endswith("/" + name):
        detailed = f"{request.route.route} [{name}]"
        # A tag that has led elsewhere could not hand its work on, so its requests stay together.
        if request.route.served_routes <= {detailed}:
            request.rename(request.route.unit_kind, detailed, routes.BY_DETAIL)
