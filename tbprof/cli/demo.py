"""`tbprof demo`."""

from dataclasses import replace

import click

from tbprof.cli.recording import Order, recording_command
from tbprof.modes.mode import yappi_mode
from tbprof.recording import store
from tbprof.terminal import say
from tbprof.traffic.sample_logs import write_sample_logs

_TOURS = 3


@recording_command
def demo(order: Order) -> int:
    """Profile a tour of TensorBoard on sample logs.

    The logs stay in .tbprof/demo-logs, for the other commands to try.
    """
    job = order.job
    if job.target_options.is_command:
        raise click.UsageError("the demo runs TensorBoard. For another command, use `tbprof wall -- COMMAND`.")
    logdir = store.prepare(job.out) / "demo-logs"
    if not logdir.is_dir():
        say(f"writing sample logs to {logdir}")
        store.fill_folder(logdir, write_sample_logs)
    # The user's own flags come later, so they win.
    target_options = replace(
        job.target_options,
        arguments=(f"--logdir={logdir}", "--port=0", "--load_fast=false", *job.target_options.arguments),
    )
    job = replace(job, target_options=target_options, tour=job.replay is None, repeat=job.repeat or _TOURS)
    return replace(order, job=job).run(yappi_mode("wall"))
