"""`tbprof attach`."""

from pathlib import Path
from typing import Any

import click

from tbprof.cli import options
from tbprof.cli.recording import show
from tbprof.commands.attach import record_running
from tbprof.model import CLOCKS, Clock
from tbprof.modes.mode import HIGHEST_SAMPLE_RATE, SAMPLE_RATE, sample_mode
from tbprof.runner import RunOptions
from tbprof.targets.choose import TargetOptions


@click.command()
@click.argument("pid", type=click.IntRange(min=1))
@click.option("--duration", type=options.seconds, help="Stop recording after this long, and not at Ctrl-C.")
@options.out
@click.option("--clock", type=click.Choice(CLOCKS), help="The clock to show (default wall).")
@click.option(
    "--rate",
    type=click.IntRange(1, HIGHEST_SAMPLE_RATE),
    default=SAMPLE_RATE,
    metavar="N",
    help=f"Take N samples a second (default {SAMPLE_RATE:,}).",
)
@options.user_code
@click.option("--no-children", is_flag=True, help="Record this process alone, without its workers.")
@options.keeping
@options.display
def attach(
    pid: int,
    out: Path,
    clock: Clock | None,
    rate: int,
    no_children: bool,
    top: int,
    idle: bool,
    no_pager: bool,
    **given: Any,
) -> int:
    """Sample a running server and its workers from inside, and leave them serving."""
    run_options = RunOptions(TargetOptions(), out, children=not no_children, **given)
    return show(record_running(run_options, pid, sample_mode(rate), clock), top=top, idle=idle, no_pager=no_pager)
