"""`first-call`: what only a route's first unit paid for, such as an import, a compilation or a cold cache."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import reduce
from operator import or_
from statistics import median_low

from tbprof.analysis import blame, words
from tbprof.analysis.findings import wording
from tbprof.analysis.findings.evidence import NOTICEABLE, Evidence
from tbprof.analysis.findings.excess import Comparer, Route, Seen, Times
from tbprof.analysis.findings.finding import Finding
from tbprof.analysis.paths import Paths, Piece
from tbprof.model import Function

_TIMES_ANY_LATER = 3
# Every framework puts off some imports, and the user has no line to change.
_FRAMEWORKS_OWN = 5 * NOTICEABLE
_MODULE_PARTS = 3
_COMPILERS = {
    "regular expressions": re.compile(r"(re/_compiler|sre_compile)\.py"),
    "templates": re.compile(r"jinja2/(compiler|parser|lexer|visitor)\.py|mako/(codegen|lexer)\.py"),
    "with Numba": re.compile(r"numba/core/compiler\.py"),
}


def _imported(stack: tuple[Function, ...]) -> str | None:
    """The module that the stack's outermost import is of: "" if its body has not begun, None if there is no import."""
    start = next((place for place, f in enumerate(stack) if f.path.startswith("<frozen importlib")), None)
    if start is None:
        return None
    return next((function.short_name for function in stack[start:] if function.name == "<module>"), "")


def _frames(paths: Paths, piece: Piece) -> tuple[Function, ...]:
    return tuple(paths.nodes[above].function for above in paths.upwards(piece.path))[::-1]


def _at_the_import(paths: Paths, piece: Piece) -> Piece:
    """The line to change is the user's first import on the way, and none of the imported module's own."""
    inside = [p for p in paths.upwards(piece.path) if paths.nodes[p].function.path.startswith("<frozen importlib")]
    # Django imports the user's modules at the first request.
    asked = [path for path in inside if paths.user_trails[path]]
    if inside and (asked or not paths.user_trails[piece.path]):
        return piece._replace(path=(asked or inside)[-1])
    return piece


def _chore(paths: Paths, pieces: list[Piece], asker: Function) -> str | None:
    """What most of this time did, where the stacks say that it is done once."""
    chores: Counter[str | None] = Counter()
    modules: Counter[str] = Counter()
    for piece in pieces:
        stack = _frames(paths, piece)
        stack = stack[stack.index(asker) :]
        if (module := _imported(stack)) is not None:
            chores["importing"] += piece.time
            modules[".".join(module.split(".")[:_MODULE_PARTS])] += piece.time * bool(module)
        else:
            kinds = (kind for kind, files in _COMPILERS.items() if any(files.fullmatch(f.file) for f in stack))
            chores[next((f"compiling {kind}" for kind in kinds), None)] += piece.time
    chore = chores.most_common(1)[0][0]
    if chore == "importing":
        named = [module for module, time in modules.most_common(2) if module and 5 * time >= modules.total()]
        return f"importing {' and '.join(named)}".strip()
    return chore


def _only_first(comparer: Comparer, paths: Paths, first: Seen, later: Times | None) -> list[Piece]:
    """An import is paid for once by its nature. Anything else shows only beside later units."""
    imports: list[Piece] = []
    rest: list[Piece] = []
    for piece in first.pieces:
        (rest if _imported(_frames(paths, piece)) is None else imports).append(piece)
    return imports + (comparer.beyond(rest, later, _TIMES_ANY_LATER) if later is not None else [])


def _detect_in(evidence: Evidence, comparer: Comparer, route: Route) -> Finding | None:
    row, paths = route.row, evidence.paths
    warm = [one for one in route.units if not one.cold and not route.is_mixed]
    later = reduce(or_, (comparer.times(one.pieces) for one in warm)) if warm else None
    quickest = min((one.time for one in warm), default=0)
    cold = [one for one in route.units if one.cold and one.time - quickest >= NOTICEABLE]
    paid = [(one, pieces) for one in cold if comparer.is_sure(one, pieces := _only_first(comparer, paths, one, later))]
    if not paid:
        return None
    # Those that came meanwhile waited for the one that did the work.
    first, pieces = max(paid, key=lambda pair: (blame.main_wait(pair[1]) is None, pair[0].time))
    lifted = [_at_the_import(paths, piece) for piece in pieces]
    cause = blame.main_cause(paths, lifted)
    if cause is None or not (paths.is_user_code(cause.function) or comparer.is_sure(first, pieces, _FRAMEWORKS_OWN)):
        return None
    its = set(map(id, cause.pieces))
    whole = [piece for piece, moved in zip(pieces, lifted, strict=True) if id(moved) in its]
    chore = _chore(paths, whole, cause.function)
    doing = f"{chore} in {wording.name(cause.function)}" if chore else wording.doing(evidence, cause)
    if not chore and not blame.main_wait(cause.pieces):
        doing += wording.mostly(evidence, cause)
    headline = f"the first {row.noun} took {words.time(first.unit.waited)}"
    if warm:
        headline += f", later ones {words.time(min(row.usual, median_low(one.unit.waited for one in warm)))}"
    remarks = wording.via(evidence, cause, cause.time)
    if len(paid) > 1:
        processes = len({one.unit.process for one, _ in paid})
        where = f"in {processes} processes" if processes > 1 else "that began before it ended"
        remarks += (f"{words.count(len(paid), row.noun)} {where} paid for this.",)
    finding = Finding(
        "first-call",
        row.name,
        sum(piece.time for _, pieces in paid for piece in pieces),
        headline,
        f"{words.time(cause.time)} {doing}" + ", which later ones did not need" * (bool(warm) and not chore),
        remarks,
        unit=first.unit,
        moment=(first.unit.start, first.unit.duration),
    )
    return wording.at(finding, cause)


def detect(evidence: Evidence) -> Iterator[Finding]:
    comparer = Comparer(evidence)
    for route in comparer.routes(1):
        if finding := _detect_in(evidence, comparer, route):
            yield finding
