"""Folded stacks, as flamegraph.pl, inferno and speedscope read them: a line for each stack, with its own time."""

from functools import cache

from tbprof.analysis.call_tree import TOP, CallTree, Frame, Heading, time_tree
from tbprof.analysis.stacks import Stacks, in_samples
from tbprof.model import Profile
from tbprof.terminal import printable

# Every line spells out its whole stack, so a deep tree can run to gigabytes.
MOST_BYTES = 64 * 2**20
_LINE_END = 40  # bytes enough for "(smaller calls)" and a weight
_ESTIMATED = Heading("note", "(estimated stacks)")


@cache
def _name(frame: Frame) -> str:
    text = frame.name if isinstance(frame, Heading) or frame.is_builtin else f"{frame.name} ({frame.file}:{frame.line})"
    # The format has no escapes, and a semicolon would begin another frame.
    return printable(text).replace(";", "\\x3b")


def _within(tree: CallTree, most_bytes: int) -> tuple[CallTree, int]:
    totals = tree.totals("time")
    lengths: list[int] = []
    for parent, frame in zip(tree.parents, tree.frames, strict=True):
        lengths.append(len(_name(frame).encode()) + 1 + (lengths[parent] if parent != TOP else 0))
    fitting = 0
    for node in sorted(range(len(totals)), key=totals.__getitem__, reverse=True):
        # A stack that stays can make two lines: its own, and that of its smaller calls.
        most_bytes -= 2 * (lengths[node] + _LINE_END)
        if most_bytes < 0:
            break
        fitting += 1
    return tree.pruned(totals, fitting)


def to_folded(profile: Profile, measure: str, stacks: Stacks, most_bytes: int = MOST_BYTES) -> tuple[str, int]:
    """The text, and how many stacks had to be folded into their callers. Weights are samples, or else nanoseconds."""
    # The format has no comments either, so an estimate says what it is in its root frame.
    tree = time_tree(stacks.nodes, measure, lambda _: _ESTIMATED if stacks.estimated else None)
    tree, pruned = _within(tree, most_bytes)
    paths: list[str] = []
    for parent, frame in zip(tree.parents, tree.frames, strict=True):
        paths.append(_name(frame) if parent == TOP else f"{paths[parent]};{_name(frame)}")
    weights = in_samples(tree.own["time"], profile.sample_interval or 1)
    lines = [f"{path} {weight}\n" for path, weight in zip(paths, weights, strict=True) if weight]
    return "".join(sorted(lines)), pruned
