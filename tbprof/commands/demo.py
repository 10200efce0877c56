"""The job of `tbprof demo`: a tour of TensorBoard on sample logs."""

from dataclasses import replace

from tbprof.commands.record import Result, run
from tbprof.errors import UserError
from tbprof.modes.mode import yappi_mode
from tbprof.recording import store
from tbprof.runner import RunOptions
from tbprof.targets.choose import USAGE_ERROR
from tbprof.terminal import say
from tbprof.traffic.demo_logs import write_demo_logs

_TOURS = 2  # after the one while the logs load


def run_demo(options: RunOptions) -> Result:
    target, traffic = options.target, options.traffic
    if target.is_command:
        raise UserError("the demo runs TensorBoard. For another command, use `tbprof wall -- COMMAND`.", USAGE_ERROR)
    logdir = store.prepare(options.out) / "demo-logs"
    if not logdir.is_dir():
        say(f"writing sample logs to {logdir}")
        store.fill_folder(logdir, write_demo_logs)
    # The user's own flags come later, so they win.
    target = replace(target, arguments=(f"--logdir={logdir}", "--port=0", "--load_fast=false", *target.arguments))
    tours = traffic.replay is None and traffic.drive is None
    traffic = replace(traffic, tour=tours, early=tours, repeat=traffic.repeat or _TOURS)
    return run(replace(options, target=target, traffic=traffic), yappi_mode("wall"))
