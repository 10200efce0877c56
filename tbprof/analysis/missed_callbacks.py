"""Notices a dashboard's callbacks that ran without a row of their own.

The agent can tell when a function that it hooks has gone. It cannot tell when a release keeps that function and no
longer calls it. The calls show that: the framework ran the program's code, and no rerun or callback was open.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from tbprof import model
from tbprof.model import Edge, Function, Label, Profile

# Each package that calls a dashboard's functions, and the framework that its users know it as.
_FRAMEWORKS = {
    "bokeh": "Bokeh",
    "dash": "Dash",
    "gradio": "Gradio",
    "holoviews": "Panel",
    "ipywidgets": "ipywidgets",
    "panel": "Panel",
    "param": "Panel",
    "streamlit": "Streamlit",
    "traitlets": "ipywidgets",
}
_ALSO_USED_ALONE = ("holoviews", "param", "traitlets")
# The routes that carry events, and that an integration replaces with the name of the event's function.
_UNNAMED = re.compile(r"WS .*|callback \(\w+\)|POST .*(/_dash-update-component|/gradio_api/.*)")
_NOTABLE_SHARE = 0.1  # frameworks also call small things that nobody waits for, such as a session's clean-up


def _package(function: Function) -> str:
    return function.file.partition("/")[0]


def _calls_by_framework(profile: Profile) -> dict[str, list[Edge]]:
    """The calls from each framework straight into the program's code, once the server was up."""
    serving = [edge for edge in profile.edges if edge.label.activity in (model.REQUESTS, model.BACKGROUND)]
    packages = {caller: _package(caller) for caller in {edge.caller for edge in serving}}
    in_use = {_FRAMEWORKS[name] for name in packages.values() if name in _FRAMEWORKS and name not in _ALSO_USED_ALONE}
    # Streamlit runs a script through the builtin `exec`, which is then the script's caller.
    executing = {
        (edge.label, edge.callee): packages[edge.caller]
        for edge in serving
        if packages[edge.caller] in _FRAMEWORKS and edge.callee.is_builtin and edge.callee.short_name == "exec"
    }
    calls = defaultdict(list)
    for edge in serving:
        package = executing.get((edge.label, edge.caller), "") if edge.caller.is_builtin else packages[edge.caller]
        framework = _FRAMEWORKS.get(package)
        if framework in in_use and _package(edge.callee) not in _FRAMEWORKS and profile.is_user_code(edge.callee):
            calls[framework].append(edge)
    return calls


def _is_unnamed(label: Label) -> bool:
    return label.activity == model.BACKGROUND or _UNNAMED.fullmatch(label.route) is not None


def missed_callbacks(profile: Profile) -> Iterator[str]:
    """A warning for each framework under which a notable share of the program's time has no rerun or callback."""
    if not profile.clocks or not profile.units:
        return
    clock = profile.clocks[0]
    for framework, edges in _calls_by_framework(profile).items():
        missed: Counter[tuple[Function, str]] = Counter()
        for edge in edges:
            if _is_unnamed(edge.label):
                missed[edge.callee, edge.label.route or "background"] += edge.cost.total[clock]
        if missed.total() > _NOTABLE_SHARE * sum(edge.cost.total[clock] for edge in edges):
            (function, place), _ = missed.most_common(1)[0]
            others = len({each for each, _ in missed}) - 1
            yield (
                f"{framework} ran {function.name}{f' and {others} more' if others else ''} with no row for the "
                f"rerun or callback, so that time is under {place}. If users wait for it, this release of {framework} "
                "calls it in a way that tbprof does not know."
            )
