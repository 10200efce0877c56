"""The tree behind a flame graph: everything, then each activity, then each route, then the stacks."""

import math
from array import array
from collections.abc import Container, Sequence
from itertools import compress, count, repeat
from operator import mul
from typing import NamedTuple

from tbprof.analysis.call_tree import TOP, CallTree, Heading
from tbprof.analysis.flame_slices import Slice, flame_slices
from tbprof.analysis.idle import is_idle
from tbprof.analysis.stacks import stacks_of
from tbprof.model import Label, Profile
from tbprof.model.stack_table import StackTable

MOST_FRAMES = 10_000
EVERYTHING = Heading("all", "all")
BUSY = "busy"  # wall time without the idle waits
_PARTS_OF_WALL = ("gil", "gc")  # a frame tells them, and takes no width from them


class Flame(NamedTuple):
    tree: CallTree
    estimated: bool
    pruned: int  # how many stacks were folded into their callers
    sampled: bool = False  # the stacks are true, but their times are a sample of those in the function table
    slices: Sequence[Slice] = ()


def heading_for(tree: CallTree, label: Label, routes: Container[str]) -> int:
    node = tree.child(tree.child(TOP, EVERYTHING), Heading("activity", label.activity))
    return tree.child(node, Heading("route", label.route)) if label.route in routes else node


def cut_to_size(tree: CallTree, measures: Sequence[str], most: int = MOST_FRAMES) -> tuple[CallTree, int]:
    """Weigh each stack against its heading as well as the whole, so that a quick route still has detail."""
    headings = list(compress(count(), map(isinstance, tree.frames, repeat(Heading))))
    heading_of = tree.parents[:]
    for node in headings:
        heading_of[node] = node
    for node, above in enumerate(heading_of):
        heading_of[node] = heading_of[above]
    worth = array("d", [0]) * len(heading_of)
    for name in measures:
        totals = tree.totals(name)
        scale = {node: 1 / math.sqrt(totals[node] * totals[0] or 1) for node in headings}
        scaled = map(mul, totals, map(scale.__getitem__, heading_of))
        worth = array("d", (old if old > new else new for old, new in zip(worth, scaled, strict=True)))
    for node in headings:
        worth[node] = math.inf if worth[node] else 0
    return tree.pruned(worth, most + len(headings))


def flame(profile: Profile, measure: str, routes: Container[str]) -> Flame:
    """`routes` get a heading of their own. The measures are the profile's, with BUSY and "calls" where known."""
    sampled = bool(profile.paths) and not profile.stacks
    found, estimated = stacks_of(profile, measure)
    stacks, tree = StackTable.of(found), CallTree()
    nodes = tree.graft(stacks, lambda label: heading_for(tree, label, routes))
    measures = [measure] if estimated else list(dict.fromkeys((measure, *(profile.clocks or profile.measures))))
    for name in measures:
        tree.measure(name, nodes, stacks.column(name))
    idle = [is_idle(profile, *key) for key in stacks.keys]
    if "wall" in measures:
        wall = stacks.column("wall")
        tree.own[BUSY] = busy = tree.own["wall"][:]
        for stack in compress(count(), map(idle.__getitem__, stacks.key_of)):
            busy[nodes[stack]] -= wall[stack]
        if tree.own[BUSY] == tree.own["wall"]:
            del tree.own[BUSY]
    widths = list(tree.own)
    for name in _PARTS_OF_WALL if "wall" in measures else ():
        if name not in widths and any(amounts := stacks.column(name)):
            tree.measure(name, nodes, amounts)
    if profile.counts_calls and not (estimated or sampled):
        tree.measure("calls", nodes, stacks.calls)
    tree, pruned = cut_to_size(tree, widths)
    slices = flame_slices(profile, lambda path: tree.places[nodes[path]], lambda path: idle[stacks.key_of[path]])
    return Flame(tree, estimated, pruned, sampled, slices)
