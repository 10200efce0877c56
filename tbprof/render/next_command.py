"""The one command that looks closer at the top finding."""

import os
import shlex
from collections.abc import Iterator

from tbprof.analysis.findings.finding import Finding
from tbprof.analysis.profile_analysis import Analysis
from tbprof.model import Function

_ROOM = 94


def _near(path: str) -> str:
    """The shorter spelling, which no command can take for an option."""
    shorter = min(path, os.path.relpath(path or "."), key=len)
    return "./" + shorter if shorter.startswith("-") else shorter


def _pick(function: Function) -> str:
    """The function as `lines --function` takes it. A lambda goes by the function that it is written in."""
    names = function.name.split(".")
    while names and names[-1].startswith("<"):
        names.pop()
    installed = "-packages/" in function.path or ".runfiles/" in function.path
    module = function.file.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
    name = ".".join(name.partition("#")[0] for name in names if name != "<locals>")
    return (module if installed else _near(function.path)) + f":{name}" * bool(name)


def _choices(analysis: Analysis, finding: Finding) -> Iterator[list[str]]:
    """The best first."""
    profile, function = analysis.profile, finding.function
    if profile.again and finding.command:
        yield [*finding.command, *profile.again]
    elif (
        profile.again
        and profile.clocks
        and function
        and function.path.endswith(".py")
        and profile.is_user_code(function)
    ):
        yield ["lines", "--function", _pick(function), *profile.again]
    report = ["report", *map(_near, profile.runs or [profile.source])]
    # The cause of a wait for the GIL is another route's, or no route's.
    route = ["--route", finding.route] if finding.route and finding.kind != "gil" else []
    if function and profile.holdings and any(edge.callee.name == function.name for edge in profile.edges):
        yield [*report, *route, "--callers", function.name]
    if function and any(edge.caller.name == function.name for edge in profile.edges):
        yield [*report, *route, "--callees", function.name]
        yield [*report, "--callees", function.name]
        yield [*report, "--callees", function.name.rpartition(".")[2]]
    yield [*report, *route, "--sort", "tottime"]
    yield [*report, "--sort", "tottime"]


def next_command(analysis: Analysis) -> str | None:
    """Quoted for the shell. It cannot be cut or broken, so a lesser one that fits the screen goes before it."""
    if not analysis.findings:
        return None
    choices = (shlex.join(["tbprof", *choice]) for choice in _choices(analysis, analysis.findings[0]))
    commands = [command for command in choices if command.isprintable()]
    if analysis.findings[0].command and analysis.profile.again:
        commands = commands[:1]  # nothing in this recording can stand in for it
    return next((command for command in commands if len(command) <= _ROOM), commands[0] if commands else None)
