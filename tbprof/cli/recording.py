"""What all recording commands have in common."""

import functools
from collections.abc import Callable
from dataclasses import fields
from typing import Any, TypeVar

import click

from tbprof.cli import options
from tbprof.cli.mistakes import refuse_likely_mistake
from tbprof.cli.pager import Screen
from tbprof.commands.record import Result
from tbprof.errors import UserError
from tbprof.render.summary import View
from tbprof.report import describe
from tbprof.runner import RunOptions
from tbprof.supervise.server import GRACE_SECONDS
from tbprof.supervise.traffic import TrafficOptions
from tbprof.targets.choose import TargetOptions
from tbprof.terminal import say

_Options = TypeVar("_Options", RunOptions, TargetOptions, TrafficOptions)

_AFTER_DASHES = "tbprof.after_dashes"
_EPILOG = "Flags that tbprof does not know go to TensorBoard. After `--` comes any other Python command."
_COUNT = click.IntRange(min=1)

server_port = click.option(
    "--server-port", type=click.IntRange(1, 65535), metavar="N", help="The application's port, where there are several."
)
_shared_options = options.combined(
    options.out,
    click.option("--duration", type=options.seconds, help="Stop the server this long after its launch."),
    click.option("--tour", is_flag=True, help="Ask for each dashboard as a browser does, then stop."),
    click.option(
        "--replay", type=options.PATH, metavar="FILE", help="Replay a HAR file or a list of paths, then stop."
    ),
    click.option(
        "--header",
        "headers",
        multiple=True,
        metavar='"NAME: VALUE"',
        help="Send this header with each replayed request. Repeatable.",
    ),
    click.option("--drive", metavar='"COMMAND"', help="Run this with the server's address in TBPROF_URL, then stop."),
    server_port,
    click.option(
        "--repeat", type=_COUNT, metavar="N", help="Go through the tour, the replay or the --drive command N times."
    ),
    click.option("--concurrency", type=_COUNT, metavar="N", help="Keep N of their requests going at once."),
    click.option("--python", metavar="PATH", help="Use this interpreter's environment."),
    click.option(
        "--source", type=options.PATH, metavar="DIR", help="Run this TensorBoard checkout's Python, without Bazel."
    ),
    click.option("--bazel", metavar="LABEL", help="Build this py_binary, and run it."),
    click.option("--no-bazel", is_flag=True, help="In a TensorBoard checkout, run the installed one."),
    click.option("--runfiles", type=options.PATH, metavar="DIR", help="Run TensorBoard from a built runfiles tree."),
    options.user_code,
    click.option("--no-children", is_flag=True, help="Profile the first Python process alone."),
    click.option(
        "--grace",
        type=options.seconds,
        help=f"Kill a server that has not stopped after this long (default {GRACE_SECONDS:g}, plus its own limit).",
    ),
    options.keeping,
    options.display,
    click.argument("arguments", nargs=-1, type=click.UNPROCESSED, metavar="[TENSORBOARD FLAGS] [-- COMMAND]"),
)


class SplitAtDashes(click.Command):
    """Keeps the words after `--` apart. click would mix them with TensorBoard's flags."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        split = args.index("--") if "--" in args else len(args)
        ctx.meta[_AFTER_DASHES] = tuple(args[split + 1 :])
        return super().parse_args(ctx, args[:split])


def after_dashes() -> tuple[str, ...]:
    """The words after `--`. Call inside a `SplitAtDashes` command."""
    words: tuple[str, ...] = click.get_current_context().meta[_AFTER_DASHES]
    return words


def _take(kind: type[_Options], given: dict[str, Any]) -> _Options:
    """Move the options that are named after the fields of a dataclass out of `given`, and into one of it."""
    return kind(**{field.name: given.pop(field.name) for field in fields(kind) if field.name in given})


def show(result: Result, *, top: int, idle: bool, no_pager: bool) -> int:
    """Page the summary, and return the exit status."""
    screen = Screen(no_pager=no_pager)
    try:
        screen.show(describe(result.analysis, View(top, idle=idle, style=screen.style)), result.printed)
    except UserError as error:  # the profile is saved, so the exit status stays the program's
        say(str(error))
    return result.exit_code


def recording_command(function: Callable[..., Result]) -> click.Command:
    """Make a command of `function(run_options, **its own options)`, and show what that returns."""

    @functools.wraps(function)
    def command(*, top: int, idle: bool, no_pager: bool, no_children: bool, **given: Any) -> int:
        if not (given["bazel"] or after_dashes()):  # another Bazel target may take any arguments
            refuse_likely_mistake(click.get_current_context().info_name or "wall", given["arguments"])
        given.update(after_dashes=after_dashes(), children=not no_children)
        given.update(target=_take(TargetOptions, given), traffic=_take(TrafficOptions, given))
        run_options = _take(RunOptions, given)
        return show(function(run_options, **given), top=top, idle=idle, no_pager=no_pager)

    # No short options: click would pick -h out of a flag such as TensorBoard's -host.
    settings = {"ignore_unknown_options": True, "help_option_names": ["--help"]}
    return click.command(cls=SplitAtDashes, context_settings=settings, epilog=_EPILOG)(_shared_options(command))
