"""`tbprof sample`."""

import click

from tbprof.cli.recording import recording_command
from tbprof.commands.record import Result, run
from tbprof.commands.sample_pid import sample_running
from tbprof.model import CLOCKS, Clock
from tbprof.modes.mode import HIGHEST_SAMPLE_RATE, SAMPLE_RATE, sample_mode
from tbprof.modes.sample import outside
from tbprof.runner import RunOptions


@recording_command
@click.option("--clock", type=click.Choice(CLOCKS), help="The clock to show (default wall).")
@click.option(
    "--rate",
    type=click.IntRange(1, HIGHEST_SAMPLE_RATE),
    metavar="N",
    help=f"Take N samples a second (default {SAMPLE_RATE:,}, or {outside.DEFAULT_RATE} with --pid).",
)
@click.option(
    "--pid", type=click.IntRange(min=1), metavar="PID", help="Read a running server from outside, with py-spy."
)
@click.option("--native", is_flag=True, help="With --pid: show compiled functions too. Pauses it for each sample.")
def sample(run_options: RunOptions, clock: Clock | None, rate: int | None, pid: int | None, native: bool) -> Result:
    """Sample stacks and measure waits, with almost no slowdown."""
    if pid is None:
        if native:
            raise click.UsageError("--native needs --pid: only py-spy reads compiled stacks.")
        return run(run_options, sample_mode(rate or SAMPLE_RATE), clock)
    if clock == "cpu":
        raise click.UsageError("--pid has only the wall clock. `tbprof attach` has both.")
    if rate and rate > outside.HIGHEST_RATE:
        raise click.UsageError(f"With --pid, --rate can be {outside.HIGHEST_RATE:,} at most.")
    return sample_running(run_options, pid, *outside.outside_mode(rate or outside.DEFAULT_RATE, native=native))
