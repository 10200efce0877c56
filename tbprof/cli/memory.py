"""`tbprof memory`."""

import click

from tbprof.cli.recording import recording_command
from tbprof.commands.record import Result, run
from tbprof.modes.memory import memory_mode
from tbprof.runner import RunOptions


@recording_command
@click.option(
    "--small-objects",
    is_flag=True,
    help="Trace each of Python's small objects, and not just the 1 MiB blocks that they are cut from. Slower.",
)
def memory(run_options: RunOptions, small_objects: bool) -> Result:
    """Find which route, and which line, keeps the memory (memray)."""
    return run(run_options, memory_mode(run_options.target, small_objects=small_objects))
