"""Finds each function of an old profile in a new one, though it may lie in another checkout or on another line."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from operator import attrgetter
from typing import TypeVar

from tbprof.model import Function

Item = TypeVar("Item")
_LINE = attrgetter("line", "path")


def _groups(
    old: Iterable[Item], new: Iterable[Item], key: Callable[[Item], Hashable]
) -> list[tuple[list[Item], list[Item]]]:
    """The old and the new items of each key that both sides have."""
    groups: dict[Hashable, tuple[list[Item], list[Item]]] = defaultdict(lambda: ([], []))
    for side, items in enumerate((old, new)):
        for item in items:
            groups[key(item)][side].append(item)
    return [group for group in groups.values() if all(group)]


def _match_files(old: set[str], new: set[str]) -> dict[str, str]:
    """By the longest ending that only one file on each side has."""
    pairs = {file: file for file in old & new}
    old, new = old - new, new - old
    for length in range(max((file.count("/") + 1 for file in old), default=0), 0, -1):

        def ending(file: str, length: int = length) -> tuple[str, ...]:
            return tuple(file.split("/")[-length:])

        for before, after in _groups(old, new, ending):
            # Every package has an __init__.py, so that name alone proves nothing.
            if len(before) == len(after) == 1 and ending(before[0]) != ("__init__.py",):
                pairs[before[0]] = after[0]
                old.remove(before[0])
                new.remove(after[0])
    return pairs


def _match_by(
    old: Sequence[Function], new: Sequence[Function], name: Callable[[Function], str]
) -> Iterator[tuple[Function, Function]]:
    """Within one file, whose functions are given in the order of their lines."""
    moves = [(0, 0)]
    uneven = []
    for before, after in _groups(old, new, name):
        if len(before) == len(after):
            yield from zip(before, after, strict=True)
            moves += [(a.line, b.line - a.line) for a, b in zip(before, after, strict=True)]
        else:
            uneven.append((before, after))
    moves.sort()
    # A namesake, such as a lambda, came or went. The others have moved as far as the function above them.
    for before, after in uneven:
        on_line = {function.line: function for function in after}
        for function in before:
            above = max(bisect_right(moves, function.line, key=lambda move: move[0]) - 1, 0)
            if found := on_line.pop(function.line + moves[above][1], None):
                yield function, found


def _has_classes(functions: Sequence[Function]) -> bool:
    return any("." in function.name for function in functions)


def _bare_name(function: Function) -> str:
    return function.name.rpartition(".")[2]


def match_functions(
    old: Iterable[Function], new: Iterable[Function], *, bare_names: bool = False
) -> dict[Function, Function]:
    """From old to new, one to one. With `bare_names`, `work` also matches `Plugin.work`, as cProfile names no class."""
    old_files: dict[str, list[Function]] = defaultdict(list)
    new_files: dict[str, list[Function]] = defaultdict(list)
    for files, functions in ((old_files, old), (new_files, new)):
        for function in sorted(functions, key=_LINE):
            files[function.file].append(function)
    pairs: dict[Function, Function] = {}
    for old_file, new_file in _match_files(set(old_files), set(new_files)).items():
        before, after = old_files[old_file], new_files[new_file]
        bare = bare_names and not before[0].is_builtin and not all(map(_has_classes, (before, after)))
        pairs.update(_match_by(before, after, _bare_name if bare else attrgetter("name")))
    return pairs
