"""`tbprof wall`, `tbprof cpu` and `tbprof both`."""

import click

from tbprof.cli import options
from tbprof.cli.recording import Order, recording_command
from tbprof.modes.mode import MAX_STACKS, tracer_mode, yappi_mode


@recording_command
def wall(order: Order) -> int:
    """Profile on the wall clock, with exact counts (yappi)."""
    return order.run(yappi_mode("wall"))


@recording_command
def cpu(order: Order) -> int:
    """Profile on the cpu clock, with exact counts (yappi)."""
    return order.run(yappi_mode("cpu"))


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
def both(order: Order, no_builtins: bool, max_stacks: int) -> int:
    """Profile on both clocks, with exact counts and true stacks."""
    return order.run(tracer_mode(order.job.target_options, builtins=not no_builtins, max_stacks=max_stacks))
