"""The one command that looks closer at the top finding."""

import os
import shlex
from collections.abc import Iterator

from tbprof.analysis.findings.finding import Finding
from tbprof.analysis.profile_analysis import Analysis
from tbprof.analysis.thresholds import LARGE
from tbprof.model import Function, Profile

_ROOM = 94
_MASK = "MASKED"  # stands for a value that the recording does not keep


def _near(path: str) -> str:
    """The shorter spelling, which no command can take for an option."""
    shorter = min(path, os.path.relpath(path or "."), key=len)
    return "./" + shorter if shorter.startswith("-") else shorter


def _pick(function: Function) -> str:
    """The function as `lines --function` takes it."""
    installed = "-packages/" in function.path or ".runfiles/" in function.path
    module = function.file.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
    return f"{module if installed else _near(function.path)}:{function.name.replace('.<locals>', '')}"


def _runs(profile: Profile) -> Iterator[list[str]]:
    """The ways to tell `report` of this profile, the surest first."""
    places = [(_near(source), *os.path.split(_near(source))) for source in profile.runs or [profile.source]]
    yield [name if folder == ".tbprof" else path for path, folder, name in places]
    if profile.newest:
        out = os.path.dirname(places[0][1])
        yield ["--out", out] if out else []


def _recording_again(profile: Profile, finding: Finding) -> list[str] | None:
    function = finding.function
    if profile.again and finding.command:
        return [*finding.command, *profile.again]
    if profile.again and profile.clocks and function and function.path.endswith(".py"):
        return ["lines", "--function", _pick(function), *profile.again] if profile.is_user_code(function) else None
    return None


def _views(profile: Profile, finding: Finding) -> Iterator[list[str]]:
    """The options of `report`, the best first."""
    # The cause of a wait for the GIL, or in a queue, is another route's or no route's.
    scopes = [["--route", finding.route], []] if finding.route and finding.kind not in ("gil", "queue") else [[]]
    if finding.kind in ("outlier", "first-call") and finding.route:
        yield scopes[0]
    if (function := finding.function) and not function.is_template:
        calls = any(edge.caller == function for edge in profile.edges)
        is_called = any(edge.callee == function for edge in profile.edges)
        relation = "--callers" if is_called and (profile.holdings or not calls) else "--callees"
        short = function.name.rpartition(".")[2]
        is_unique = {c.function for c in profile.calls if c.function.name.rpartition(".")[2] == short} == {function}
        names = [short] if is_unique else [function.short_name if short == "<module>" else function.name]
        for name in names if calls or is_called else ():
            yield from ([*scope, relation, name] for scope in scopes)
    yield from ([*scope, "--sort", "tottime"] for scope in scopes)


def _top_finding(analysis: Analysis) -> Finding:
    """The user can change only their own code, so the top finding there goes before a library's that it rivals."""
    top = analysis.findings[0]
    users = next((finding for finding in analysis.findings if analysis.evidence.is_users(finding.function)), top)
    return users if users.gain >= LARGE * top.gain and not top.command else top


def _is_whole(profile: Profile) -> bool:
    return not any(_MASK in word for word in profile.again)


def _commands(analysis: Analysis, *, whole: bool) -> list[str]:
    """`whole`: only those that can be run as they stand."""
    profile = analysis.profile
    if not (profile.source or profile.runs):  # a block that was never saved
        return []
    # Recording again would not bring back the moment that was asked about.
    may_repeat = bool(profile.again) and not profile.window and (_is_whole(profile) or not whole)
    if may_repeat and profile.overload and profile.overload.is_severe:
        return list(filter(str.isprintable, [shlex.join(["tbprof", "sample", *profile.again])]))
    if not analysis.findings:
        return []
    finding = _top_finding(analysis)
    again = _recording_again(profile, finding) if may_repeat else None
    window = profile.window.arguments if profile.window else ()
    reports = (["report", *run, *window, *view] for view in _views(profile, finding) for run in _runs(profile))
    # Nothing in this recording can stand in for another mode.
    choices = [again] if again and finding.command else [*filter(None, [again]), *reports]
    return list(filter(str.isprintable, (shlex.join(["tbprof", *choice]) for choice in choices)))


def next_command(analysis: Analysis) -> str | None:
    """Quoted for the shell. It cannot be cut, so a lesser one that fits the screen goes before it."""
    commands = _commands(analysis, whole=True)
    return next((command for command in commands if len(command) <= _ROOM), min(commands, key=len, default=None))


def closer_look(analysis: Analysis) -> list[str]:
    """The command that records again, where the first screen had no room for it or it lacks values."""
    best = next(iter(_commands(analysis, whole=False)), "")
    if not best or best.startswith("tbprof report") or best == next_command(analysis):
        return []
    lines = [" "]
    for word in map(shlex.quote, shlex.split(best)):
        if len(lines[-1]) + len(word) > _ROOM and lines[-1].strip():
            lines[-1:] = [lines[-1] + " \\", "   "]
        lines[-1] += " " + word
    purpose = ", and time each line of that function" if best.startswith("tbprof lines") else " in another mode"
    gaps = "" if _is_whole(analysis.profile) else f" (put your values in place of {_MASK})"
    return [f"Or run it again{purpose}{gaps}:", *lines]
