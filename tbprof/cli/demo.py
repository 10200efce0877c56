"""`tbprof demo`."""

from tbprof.cli.recording import recording_command
from tbprof.commands.demo import run_demo
from tbprof.commands.record import Result
from tbprof.runner import RunOptions


@recording_command
def demo(run_options: RunOptions) -> Result:
    """Profile a tour of TensorBoard on sample logs.

    The logs stay in .tbprof/demo-logs, for the other commands to try.
    """
    return run_demo(run_options)
