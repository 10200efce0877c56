"""`tbprof wall`, `tbprof cpu` and `tbprof both`."""

import click

from tbprof.cli import options
from tbprof.cli.recording import recording_command
from tbprof.commands.record import Result, run
from tbprof.model import Clock
from tbprof.modes.mode import MAX_STACKS, tracer_mode, yappi_mode
from tbprof.runner import RunOptions


@recording_command
def wall(run_options: RunOptions) -> Result:
    """Profile on the wall clock, with exact counts (yappi)."""
    return run(run_options, yappi_mode("wall"))


@recording_command
def cpu(run_options: RunOptions) -> Result:
    """Profile on the cpu clock, with exact counts (yappi)."""
    return run(run_options, yappi_mode("cpu"))


@recording_command
@options.clock
@click.option("--no-builtins", is_flag=True, help="Skip calls of C functions, whose time goes to their callers.")
@click.option(
    "--max-stacks",
    type=click.IntRange(100, 50_000_000),
    default=MAX_STACKS,
    metavar="N",
    help=f"Keep at most N distinct stacks in each process (default {MAX_STACKS:,}).",
)
def both(run_options: RunOptions, clock: Clock | None, no_builtins: bool, max_stacks: int) -> Result:
    """Profile on both clocks, with exact counts and true stacks."""
    return run(run_options, tracer_mode(run_options.target, builtins=not no_builtins, max_stacks=max_stacks), clock)
