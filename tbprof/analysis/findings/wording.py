"""The phrases that several detectors share."""

from collections import Counter
from collections.abc import Sequence
from itertools import dropwhile, groupby

from tbprof import model
from tbprof.analysis import words
from tbprof.analysis.blame import Cause, Way, main_wait
from tbprof.analysis.findings.evidence import Evidence, Scope
from tbprof.analysis.findings.finding import Finding
from tbprof.analysis.paths import Piece, Trail
from tbprof.model import Function, Peer

_WIDTH = 90
_WORTH_A_MENTION = 0.15


def _module_name(body: Function) -> str:
    return body.short_name if body.file.endswith("/__init__.py") else body.file.rpartition("/")[2]


def name(function: Function) -> str:
    """As its author would say it. The file stands beside it."""
    if function.is_builtin:
        return function.short_name
    if function.is_template:
        return f"the template {function.file.rpartition('/')[2]}"
    if function.name == "<module>":
        return f"the body of {_module_name(function)}"
    owners, _, local = function.name.rpartition(".<locals>.")
    return f"{owners.rpartition('.')[2]}.{local}" if owners and local.startswith("<") else local


def _chain(callers: Trail, width: int) -> str:
    """The first and as many of the last as fit: the handler, and the steps just before the cause."""
    steps = [_module_name(caller) if caller.name == "<module>" else name(caller) for caller in callers]
    steps = [step for step, _ in groupby(steps)]
    text = " > ".join(steps)
    for cut in range(2, len(steps)):
        if len(text) > width:
            text = " > ".join([steps[0], "...", *steps[cut:]])
    return steps[-1] if len(text) > width else text


def _from_the_handler(evidence: Evidence, cause: Cause) -> list[Way]:
    """Without the layers that all work passes through: the program's body, and middleware."""
    in_unit = evidence.paths.nodes[cause.pieces[0].path].label.route
    times: Counter[Trail] = Counter()

    def is_layer(function: Function) -> bool:
        if function.name == "<module>" and not in_unit:
            return True
        return function.name.endswith(".__call__") or evidence.is_middleware(function)

    for callers, time in cause.ways:
        last = () if all(caller.name == "<module>" for caller in callers) else callers[-1:]
        times[tuple(dropwhile(is_layer, callers)) or last] += time
    return [Way(*way) for way in times.most_common()]


def via(evidence: Evidence, cause: Cause, whole: int) -> tuple[str, ...]:
    """The way to the cause, as a remark. Where there are several, each has its share of `whole`."""
    first, *others = _from_the_handler(evidence, cause)
    if not first.callers:
        return ()
    guess = " (estimated from call edges)" * evidence.paths.estimated
    width = _WIDTH - len(guess)
    if first.time >= (1 - _WORTH_A_MENTION) * cause.time:
        return (f"via {_chain(first.callers, width)}{guess}",)
    second = others[0].callers
    shared = next((n for n, (a, b) in enumerate(zip(first.callers, second, strict=False)) if a != b), len(second) - 1)
    rest = ""
    if second and others[0].time >= _WORTH_A_MENTION * cause.time:
        branch = _chain(second[shared:], width)
        if len(branch) > width // 3:
            branch = _chain(second[shared : shared + 1], width)
        rest = f", and {branch} {words.share(others[0].time, whole)}"
    return (f"via {_chain(first.callers, width - len(rest) - 5)} {words.share(first.time, whole)}{rest}{guess}",)


def peer_of(evidence: Evidence, pieces: Sequence[Piece]) -> Peer | None:
    """The known party that most of this time waited for."""
    stack = evidence.paths.stack(max(pieces, key=lambda piece: piece.time).path)
    packages = {function.file.partition("/")[0] for function in stack}
    return next((peer for peer in evidence.profile.peers if peer.package in packages), None)


def doing(evidence: Evidence, cause: Cause) -> str:
    """Such as "waiting on a socket in fetch_prices", or "in parse"."""
    kind, where = main_wait(cause.pieces), f"in {name(cause.function)}"
    if kind is None:
        return where
    if peer := peer_of(evidence, cause.pieces):
        return f"waiting on {peer.name} {where}"
    if kind:
        return f"waiting on {kind} {where}"
    awaits = any(evidence.paths.nodes[piece.path].own["awaiting"] for piece in cause.pieces)
    return f"{'awaiting' if awaits else 'waiting'} {where}"


def stake(cause: Cause, scope: Scope) -> str:
    """Such as "2.8 s (71%)"."""
    return f"{words.time(cause.time * scope.weight)} ({words.share(cause.time, scope.whole)})"


def mostly(evidence: Evidence, cause: Cause) -> str:
    """What the function spent most of that time calling, as the end of a sentence."""
    callee = cause.callee
    if callee is None:
        return ""
    if callee.path.startswith("<frozen importlib") or callee.name.endswith("__import__>"):
        return ", mostly importing"
    return f", mostly in {name(callee) if evidence.paths.is_user_code(callee) else callee.short_name}"


def totals(evidence: Evidence, scope: Scope) -> str:
    """A headline for a finding whose detail has the news."""
    row, cpu = scope.row, " of cpu" * (evidence.measure == "cpu")
    if row is None or row.is_stream:
        may_idle = evidence.profile.served and not cpu and scope.activity not in (model.IMPORTS, model.INIT)
        return f"{words.time(scope.whole)}{cpu} in all{', idle waits aside' * may_idle}"
    if scope.side_by_side:
        return f"{words.count(row.requests, row.noun)} side by side, {words.time(scope.side_by_side)} in all"
    time = scope.whole if cpu else row.waited
    if row.requests == 1:
        return f"1 {row.noun}, {words.time(time)}{cpu}"
    return f"{words.count(row.requests, row.noun)}, {words.time(time)}{cpu} in all, p50 {words.time(row.usual)}"


def at(finding: Finding, cause: Cause | None) -> Finding:
    """The finding, pointing at the cause's line."""
    if cause is None:
        return finding
    return finding._replace(
        function=cause.function, line=0 if cause.function.is_template else cause.line, stack=cause.stack
    )
