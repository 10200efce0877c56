"""What all recording commands have in common."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from tbprof.analysis.profile_analysis import Analysis
from tbprof.cli import options
from tbprof.cli.pager import Screen
from tbprof.commands import record
from tbprof.modes.mode import Mode
from tbprof.render.summary import View, summary
from tbprof.runner import GRACE_SECONDS
from tbprof.targets.choose import TargetOptions

_AFTER_DASHES = "tbprof.after_dashes"
_EPILOG = "Flags that tbprof does not know go to TensorBoard. After `--` comes any other Python command."
_COUNT = click.IntRange(min=1)

_shared_options = options.combined(
    options.out,
    click.option("--duration", type=options.seconds, help="Stop the server this long after its launch."),
    click.option("--tour", is_flag=True, help="Ask for each dashboard as a browser does, then stop."),
    click.option(
        "--replay", type=options.PATH, metavar="FILE", help="Replay a HAR file or a list of paths, then stop."
    ),
    click.option("--repeat", type=_COUNT, metavar="N", help="Go through the tour or the replay N times."),
    click.option("--concurrency", type=_COUNT, metavar="N", help="Keep N of their requests going at once."),
    click.option("--python", metavar="PATH", help="Use this interpreter's environment."),
    click.option("--bazel", metavar="LABEL", help="Build this py_binary, and run it."),
    click.option("--no-bazel", is_flag=True, help="In a TensorBoard checkout, run the installed one."),
    click.option("--runfiles", type=options.PATH, metavar="DIR", help="Run TensorBoard from a built runfiles tree."),
    click.option("--no-children", is_flag=True, help="Profile the first Python process alone."),
    click.option(
        "--grace",
        type=options.seconds,
        default=GRACE_SECONDS,
        help=f"Kill a server that has not stopped after this long (default {GRACE_SECONDS:g}).",
    ),
    options.display,
    click.argument("arguments", nargs=-1, type=click.UNPROCESSED, metavar="[TENSORBOARD FLAGS] [-- COMMAND]"),
)


@dataclass(frozen=True)
class Order:
    """A recording command's shared options, gathered."""

    job: record.Job
    top: int
    idle: bool
    no_pager: bool

    def run(self, mode: Mode) -> int:
        return self.show(*record.run(self.job, mode))

    def show(self, analysis: Analysis, exit_code: int) -> int:
        screen = Screen(no_pager=self.no_pager)
        screen.show(summary(analysis, View(self.top, idle=self.idle, style=screen.style)))
        return exit_code


class _SplitAtDashes(click.Command):
    """click drops the `--`, and with it the difference between TensorBoard's flags and another command."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        split = args.index("--") if "--" in args else len(args)
        ctx.meta[_AFTER_DASHES] = tuple(args[split + 1 :])
        return super().parse_args(ctx, args[:split])


def recording_command(function: Callable[..., int]) -> click.Command:
    """Make a command of `function(order, **its own options)`, which returns the exit code."""

    @functools.wraps(function)
    def command(
        *,
        out: Path,
        duration: float | None,
        tour: bool,
        replay: Path | None,
        repeat: int | None,
        concurrency: int | None,
        python: str | None,
        bazel: str | None,
        no_bazel: bool,
        runfiles: Path | None,
        no_children: bool,
        grace: float,
        top: int,
        idle: bool,
        no_pager: bool,
        arguments: tuple[str, ...],
        **own: Any,
    ) -> int:
        target_options = TargetOptions(
            arguments, click.get_current_context().meta[_AFTER_DASHES], python, bazel, no_bazel, runfiles
        )
        clock = own.pop("clock", None)
        wanted = record.Job(
            target_options, out, duration, tour, replay, repeat, concurrency, grace, not no_children, clock
        )
        return function(Order(wanted, top, idle, no_pager), **own)

    # No short options: click would pick -h out of a flag such as TensorBoard's -host.
    settings = {"ignore_unknown_options": True, "help_option_names": ["--help"]}
    return click.command(cls=_SplitAtDashes, context_settings=settings, epilog=_EPILOG)(_shared_options(command))
