"""The format of speedscope.app, with a profile for each route and each other activity, the longest first.

The profiles are "evented", which names each frame once where "sampled" repeats the whole stack for every leaf.
"""

import json
from collections import defaultdict
from typing import Any

from tbprof.analysis.call_tree import TOP, CallTree, Frame, Heading, time_tree
from tbprof.analysis.overview import title
from tbprof.analysis.stacks import Stacks
from tbprof.model import COUNT, Label, Measure, Profile

_SCHEMA = "https://www.speedscope.app/file-format-schema.json"


def _heading(label: Label) -> Heading:
    return Heading("route", label.route) if label.route else Heading("activity", title(label.activity))


def _frame(frame: Frame) -> dict[str, Any]:
    if isinstance(frame, Heading) or frame.is_builtin:
        return {"name": frame.name}
    return {"name": frame.name, "file": frame.file, "line": frame.line}


def _events(tree: CallTree, children: dict[int, list[int]], top: int, numbers: dict[Frame, int]) -> list[Any]:
    events, now = [], 0
    pending = list(children[top])
    while pending:
        node = pending.pop()
        frame = numbers.setdefault(tree.frames[node if node >= 0 else ~node], len(numbers))
        if node >= 0:
            events.append({"type": "O", "frame": frame, "at": now})
            pending += [~node, *children.get(node, ())]
        else:
            now += tree.own["time"][~node]
            events.append({"type": "C", "frame": frame, "at": now})
    return events


def to_speedscope(profile: Profile, measure: str, stacks: Stacks) -> str:
    tree = time_tree(stacks.nodes, measure, _heading)
    totals = tree.totals("time")
    children: dict[int, list[int]] = defaultdict(list)
    for node in sorted(range(len(totals)), key=totals.__getitem__):
        if totals[node]:
            children[tree.parents[node]].append(node)

    remarks = [Measure.named(measure).title] if profile.states_clock else []
    remarks += ["estimated stacks"] * stacks.estimated
    unit = Measure.named(measure).unit
    numbers: dict[Frame, int] = {}
    profiles = []
    for top in reversed(children[TOP]):
        profiles.append(
            {
                "type": "evented",
                "name": f"{tree.frames[top].name} ({', '.join(remarks)})",
                "unit": "none" if unit == COUNT else unit,
                "startValue": 0,
                "endValue": totals[top],
                "events": _events(tree, children, top, numbers),
            }
        )
    document = {
        "$schema": _SCHEMA,
        "name": f"tbprof {profile.mode}: {profile.target}",
        "exporter": "tbprof",
        "activeProfileIndex": 0,
        "shared": {"frames": [_frame(frame) for frame in numbers]},
        "profiles": profiles,
    }
    return json.dumps(document, separators=(",", ":")) + "\n"
