"""The tree behind a differential flame graph: both profiles' stacks, with the measures "old" and "new"."""

from tbprof.analysis.call_tree import TOP, CallTree
from tbprof.analysis.diff import Diff
from tbprof.analysis.flame import EVERYTHING, Flame, cut_to_size, heading_for
from tbprof.analysis.stacks import estimate_stacks

_MOST_ROUTES = 200


def diff_flame(diff: Diff) -> Flame:
    # An estimate folds recursion and true stacks do not, so one of each would not line up.
    estimated = not all(side.profile.paths for side in diff.sides)
    routes = {row.route.name for row in diff.routes[:_MOST_ROUTES]}
    tree = CallTree()
    top = tree.child(TOP, EVERYTHING)
    measures = {}
    for name, side, renamed in (("old", diff.old, diff.renamed), ("new", diff.new, None)):
        measure = side.analysis.measure
        stacks = estimate_stacks(side.profile, measure) if estimated else side.profile.paths
        nodes = tree.graft(stacks, lambda label: heading_for(tree, label, routes) if diff.labelled else top, renamed)
        times = [round(s.own[measure] * side.weight(s.label, s.function)) for s in stacks]
        measures[name] = nodes, times
    for name, (nodes, times) in measures.items():
        tree.measure(name, nodes, times)
    tree, pruned = cut_to_size(tree, list(measures))
    sampled = not (estimated or all(side.profile.stacks for side in diff.sides))
    return Flame(tree, estimated, pruned, sampled=sampled)
