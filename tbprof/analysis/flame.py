"""The tree behind a flame graph: everything, then each activity, then each route, then the stacks."""

import math
from collections.abc import Container, Sequence
from functools import cache, partial
from typing import NamedTuple

from tbprof.analysis.call_tree import TOP, CallTree, Heading
from tbprof.analysis.idle import is_idle
from tbprof.analysis.stacks import stacks_of
from tbprof.model import Label, Profile

MOST_FRAMES = 10_000
EVERYTHING = Heading("all", "all")
BUSY = "busy"  # wall time without the idle waits
_PARTS_OF_WALL = ("gil", "gc")  # a frame tells them, and takes no width from them


class Flame(NamedTuple):
    tree: CallTree
    estimated: bool
    pruned: int  # how many stacks were folded into their callers
    sampled: bool = False  # the stacks are true, but their times are a sample of those in the function table


def heading_for(tree: CallTree, label: Label, routes: Container[str]) -> int:
    node = tree.child(tree.child(TOP, EVERYTHING), Heading("activity", label.activity))
    return tree.child(node, Heading("route", label.route)) if label.route in routes else node


def cut_to_size(tree: CallTree, measures: Sequence[str], most: int = MOST_FRAMES) -> tuple[CallTree, int]:
    """Weigh each stack against its heading as well as the whole, so that a quick route still has detail."""
    headings = [node for node, frame in enumerate(tree.frames) if type(frame) is Heading]
    heading_of = list(tree.parents)
    for node in headings:
        heading_of[node] = node
    for node, above in enumerate(heading_of):
        heading_of[node] = heading_of[above]
    worth = [0.0] * len(heading_of)
    for name in measures:
        totals = tree.totals(name)
        scale = {node: 1 / math.sqrt(totals[node] * totals[0] or 1) for node in headings}
        worth = list(map(max, worth, [total * scale[top] for total, top in zip(totals, heading_of, strict=True)]))
    for node in headings:
        worth[node] = math.inf if worth[node] else 0
    return tree.pruned(worth, most + len(headings))


def flame(profile: Profile, measure: str, routes: Container[str]) -> Flame:
    """`routes` get a heading of their own. The measures are the profile's, with BUSY and "calls" where known."""
    sampled = bool(profile.paths) and not profile.stacks
    stacks, estimated = (profile.paths, False) if sampled else stacks_of(profile, measure)
    tree = CallTree()
    nodes = tree.graft(stacks, lambda label: heading_for(tree, label, routes))
    measures = [measure] if estimated else list(dict.fromkeys((measure, *(profile.clocks or profile.measures))))
    for name in measures:
        tree.measure(name, nodes, [stack.own.get(name, 0) for stack in stacks])
    if "wall" in measures:
        idle = cache(partial(is_idle, profile))
        busy = [0 if idle(stack.label, stack.function) else stack.own.get("wall", 0) for stack in stacks]
        tree.measure(BUSY, nodes, busy)
        if tree.own[BUSY] == tree.own["wall"]:
            del tree.own[BUSY]
    widths = list(tree.own)
    for name in _PARTS_OF_WALL if "wall" in measures else ():
        if name not in widths and any(amounts := [stack.own.get(name, 0) for stack in stacks]):
            tree.measure(name, nodes, amounts)
    if profile.counts_calls and not (estimated or sampled):
        tree.measure("calls", nodes, [stack.calls for stack in stacks])
    tree, pruned = cut_to_size(tree, widths)
    return Flame(tree, estimated, pruned, sampled)
