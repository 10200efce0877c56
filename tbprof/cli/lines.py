"""`tbprof lines`."""

import click

from tbprof.cli.recording import Order, recording_command
from tbprof.commands import record
from tbprof.modes.lines import lines_mode


@recording_command
@click.option(
    "--function",
    "functions",
    multiple=True,
    metavar="MODULE[:QUALNAME]",
    help="Time this function, class or whole module. Repeatable. "
    "Without it: those under @profile, or else the hottest of the last recording.",
)
def lines(order: Order, functions: tuple[str, ...]) -> int:
    """Time each source line of a few functions (line_profiler)."""
    mode, picks = lines_mode(functions, order.job.out, other_python=order.job.target_options.python is not None)
    analysis, exit_code = record.run(order.job, mode)
    came_to_nothing = picks.has_wrong_name or not analysis.profile.listings
    return order.show(analysis, exit_code or int(came_to_nothing))
