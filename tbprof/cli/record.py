"""`tbprof wall`, `tbprof cpu` and `tbprof both`."""

import click

from tbprof.cli.recording import recording_command
from tbprof.commands.record import Result, run
from tbprof.model import CLOCKS, Clock
from tbprof.modes.mode import MAX_STACKS, tracer_mode, yappi_mode
from tbprof.runner import RunOptions

_raw = click.option("--raw", is_flag=True, help="Leave the cost of tracing in the times.")


@recording_command
@_raw
def wall(run_options: RunOptions, raw: bool) -> Result:
    """Profile on the wall clock, with exact counts (yappi)."""
    return run(run_options, yappi_mode("wall", raw=raw))


@recording_command
@_raw
def cpu(run_options: RunOptions, raw: bool) -> Result:
    """Profile on the cpu clock, with exact counts (yappi)."""
    return run(run_options, yappi_mode("cpu", raw=raw))


@recording_command
@_raw
@click.option("--clock", type=click.Choice(CLOCKS), help="The clock to show (default wall).")
@click.option("--no-builtins", is_flag=True, help="Skip calls of C functions, whose time goes to their callers.")
@click.option(
    "--max-stacks",
    type=click.IntRange(100, 50_000_000),
    default=MAX_STACKS,
    metavar="N",
    help=f"Keep at most N distinct stacks in each process (default {MAX_STACKS:,}).",
)
def both(run_options: RunOptions, clock: Clock | None, no_builtins: bool, max_stacks: int, raw: bool) -> Result:
    """Profile on both clocks, with exact counts and true stacks."""
    mode = tracer_mode(builtins=not no_builtins, max_stacks=max_stacks, raw=raw)
    return run(run_options, mode, clock)
