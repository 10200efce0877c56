"""`tbprof sample`."""

import click

from tbprof.cli.recording import recording_command
from tbprof.commands.attach import sample_running
from tbprof.commands.record import Result, run
from tbprof.modes.sample.mode import DEFAULT_RATE, sample_mode
from tbprof.runner import RunOptions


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
def sample(run_options: RunOptions, pid: int | None, rate: int) -> Result:
    """Sample stacks from outside, with almost no slowdown (py-spy)."""
    mode, sampler = sample_mode(rate)
    return run(run_options, mode) if pid is None else sample_running(run_options, pid, mode, sampler)
