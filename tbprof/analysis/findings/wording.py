"""The phrases that several kinds of finding share."""

from collections import Counter
from collections.abc import Sequence
from itertools import dropwhile, groupby

from tbprof import model
from tbprof.analysis import steps, words
from tbprof.analysis.blame import Cause, Way, main_wait
from tbprof.analysis.budget.entry import Entry, Holder
from tbprof.analysis.budget.evidence import Evidence, Scope
from tbprof.analysis.findings.finding import Finding
from tbprof.analysis.paths import Piece, Trail, is_importer, is_template_engine
from tbprof.analysis.thresholds import LARGE, NEARLY_ALL
from tbprof.model import Function, Peer

_WIDTH = 90
_ROUTES_NAMED = 2
_MODULE_PARTS = 3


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


def _name_on_the_way(function: Function) -> str:
    return _module_name(function) if function.name == "<module>" else name(function).removeprefix("the template ")


def _chain(callers: Trail, width: int) -> str:
    """The first and as many of the last as fit: the handler, and the steps just before the cause."""
    names = [short for short, _ in groupby(map(_name_on_the_way, callers))]
    text = " > ".join(names)
    for cut in range(2, len(names)):
        if len(text) > width:
            text = " > ".join([names[0], "...", *names[cut:]])
    return names[-1] if len(text) > width else text


def _from_the_handler(evidence: Evidence, cause: Cause) -> list[Way]:
    """Without the layers that all work passes through: the program's body, and middleware."""
    in_unit = evidence.paths.nodes[cause.pieces[0].path].label.route
    times: Counter[Trail] = Counter()

    def is_layer(function: Function) -> bool:
        if function.name == "<module>" and not in_unit:
            return True
        return function.name.endswith(".__call__") or evidence.is_middleware(function)

    for way, time in cause.ways:
        # The lines of a template that lead to another of its lines are no way to speak of.
        callers = tuple(f for f in way if not (f.is_template and f.path == cause.function.path))
        last = () if all(caller.name == "<module>" for caller in callers) else callers[-1:]
        times[tuple(dropwhile(is_layer, callers)) or last] += time
    return [Way(*way) for way in times.most_common()]


def via(evidence: Evidence, cause: Cause, whole: int) -> str:
    """The way to the cause, as a remark. Where there are several, each has its share of `whole`."""
    first, *others = _from_the_handler(evidence, cause) if cause.ways and cause.pieces else [Way((), 0)]
    if not first.callers:
        return ""
    guess = " (estimated from call edges)" * evidence.paths.estimated
    width = _WIDTH - len(guess)
    if first.time >= NEARLY_ALL * cause.time or not others:
        return f"via {_chain(first.callers, width)}{guess}"
    second = others[0].callers
    shared = next((n for n, (a, b) in enumerate(zip(first.callers, second, strict=False)) if a != b), len(second) - 1)
    rest = ""
    if second and others[0].time >= (1 - NEARLY_ALL) * cause.time:
        branch = _chain(second[shared:], width)
        if len(branch) > width // 3:
            branch = _chain(second[shared : shared + 1], width)
        rest = f", and {branch} {words.share(others[0].time, whole)}"
    return f"via {_chain(first.callers, width - len(rest) - 5)} {words.share(first.time, whole)}{rest}{guess}"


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


def stake(entry: Entry) -> str:
    """Such as "2.8 s (71%)"."""
    return f"{words.time(entry.time)} ({words.share(entry.time, entry.scope.waited)})"


def mostly(evidence: Evidence, cause: Cause) -> str:
    """What the function spent most of that time calling, as the end of a sentence."""
    callee = cause.callee
    if callee is None or is_template_engine(callee):
        return ""
    if is_importer(callee) or callee.name.endswith("__import__>"):
        return ", mostly importing"
    return f", mostly in {name(callee) if evidence.paths.is_user_code(callee) else callee.short_name}"


def why(cause: Cause, step: steps.Step | None) -> str:
    """The step inside the library, as a remark, if it tells more than the call that leads to it."""
    if step is None or step.doing == steps.IMPORTING or step.function in (cause.function, cause.callee):
        return ""
    if is_template_engine(step.function) and not step.doing:
        return ""
    return f"{step.doing or 'most of that'} in {step.function.short_name}"


def with_holders_step(evidence: Evidence, finding: Finding, holder: Holder) -> Finding:
    """Says what the holder's library was doing, where its name tells."""
    cause = holder.doing
    step = cause and cause.pieces and main_wait(cause.pieces) is None and steps.explaining(evidence.whole.paths, cause)
    if not (step and step.doing):
        return finding
    remarks = (f"{step.doing} in {step.function.short_name}", *finding.remarks)
    return finding._replace(step=step.function, remarks=remarks)


def chore(evidence: Evidence, cause: Cause, step: steps.Step) -> str:
    """Such as "compiling templates", or "importing scipy.stats"."""
    modules: Counter[str] = Counter()
    for piece in cause.pieces if step.doing == steps.IMPORTING else ():
        below = dropwhile(cause.function.__ne__, evidence.paths.stack(piece.path))
        bodies = (f.short_name for f in dropwhile(lambda f: not is_importer(f), below) if f.name == "<module>")
        modules[".".join(next(bodies, "").split(".")[:_MODULE_PARTS])] += piece.time
    del modules[""]
    named = [module for module, time in modules.most_common(2) if time >= LARGE * modules.total()]
    return f"{step.doing} {' and '.join(named)}".strip()


def some_routes(times: Sequence[tuple[str, int]]) -> str:
    """Such as "GET /a (2.0 s), GET /b (1.1 s), 3 more routes"."""
    named = [f"{route} ({words.time(time)})" for route, time in times[:_ROUTES_NAMED]]
    more = len(times) - len(named)
    return ", ".join([*named, words.count(more, "more route")] if more else named)


def totals(evidence: Evidence, scope: Scope) -> str:
    """A headline for a finding whose detail has the news."""
    row, cpu = scope.row, " of cpu" * (evidence.measure == "cpu")
    if row is None or row.is_stream:
        may_idle = evidence.profile.served and not cpu and scope.activity not in (model.IMPORTS, model.INIT)
        return f"{words.time(scope.whole)}{cpu} in all{', idle waits aside' * may_idle}"
    if scope.side_by_side:
        return f"{words.count(row.requests, row.noun)} side by side, {words.time(scope.side_by_side)} in all"
    time = scope.whole if cpu else row.waited
    starved = f", {words.share(scope.no_core, time)} without a core" * (scope.no_core >= LARGE * time)
    if row.requests == 1:
        return f"1 {row.noun}, {words.time(time)}{cpu}{starved}"
    count = words.count(row.requests, row.noun)
    return f"{count}, {words.time(time)}{cpu} in all, p50 {words.time(row.usual)}{starved}"


def at(finding: Finding, cause: Cause | None) -> Finding:
    """The finding, pointing at the cause's line."""
    if cause is None:
        return finding
    return finding._replace(function=cause.function, line=cause.line, stack=cause.stack)
