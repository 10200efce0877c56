"""`tbprof sample`."""

import click

from tbprof.cli.recording import Order, recording_command
from tbprof.commands.attach import sample_running
from tbprof.modes.sample.mode import DEFAULT_RATE, sample_mode


@recording_command
@click.option(
    "--pid", type=click.IntRange(min=1), metavar="PID", help="Sample a server that is running, and leave it running."
)
@click.option(
    "--rate",
    type=click.IntRange(1, 1000),
    default=DEFAULT_RATE,
    metavar="N",
    help=f"Take N samples a second (default {DEFAULT_RATE}).",
)
def sample(order: Order, pid: int | None, rate: int) -> int:
    """Sample stacks from outside, with almost no slowdown (py-spy)."""
    mode, sampler = sample_mode(rate)
    return order.run(mode) if pid is None else order.show(*sample_running(order.job, pid, mode, sampler))
