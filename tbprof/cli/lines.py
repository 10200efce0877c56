"""`tbprof lines`."""

import click

from tbprof.cli.recording import recording_command
from tbprof.commands.lines import time_lines
from tbprof.commands.record import Result
from tbprof.runner import RunOptions


@recording_command
@click.option(
    "--function",
    "functions",
    multiple=True,
    metavar="MODULE[:QUALNAME]",
    help="Time this function, class or whole module. Repeatable. "
    "Without it: those under @profile, or else the hottest of the last recording.",
)
def lines(run_options: RunOptions, functions: tuple[str, ...]) -> Result:
    """Time each source line of a few functions."""
    return time_lines(run_options, functions)
