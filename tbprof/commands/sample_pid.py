"""The job of `tbprof sample --pid`: sample a server that is already running, and leave it running."""

import time

from tbprof import runner
from tbprof.commands.record import Result, conclude
from tbprof.errors import UserError
from tbprof.modes.mode import Mode
from tbprof.modes.sample.outside import Sampler
from tbprof.recording.archive import spool_size
from tbprof.recording.load import load
from tbprof.recording.masking import commands
from tbprof.signals import handling, not_ignored
from tbprof.supervise.process_tree import ProcessTree
from tbprof.supervise.traffic import TrafficOptions
from tbprof.supervise.upkeep import looked_after
from tbprof.supervise.watch import STOP_SIGNALS
from tbprof.targets.choose import USAGE_ERROR, TargetOptions
from tbprof.targets.target import Target
from tbprof.terminal import say

_POLL_SECONDS = 0.02
_NO_AGENT = "This server was already running, so its requests are not timed and its work is not split by route."


def _check(options: runner.RunOptions) -> None:
    if options.target != TargetOptions():
        raise UserError(
            "--pid launches nothing, so it takes no command, flags for one, or way to find one.", USAGE_ERROR
        )
    if options.traffic != TrafficOptions():
        raise UserError(
            "--pid cannot tour or replay, or take --drive: only a launched server says where it listens.", USAGE_ERROR
        )


def _target(pid: int) -> Target:
    tree = ProcessTree(pid)
    if pid not in tree.look():
        raise UserError(f"--pid {pid}: there is no such process.", USAGE_ERROR)
    return Target([], f"process {pid} ({commands.mask_spaced(tree.seen[pid].command)})")


def sample_running(options: runner.RunOptions, pid: int, mode: Mode, sampler: Sampler) -> Result:
    _check(options)
    target = _target(pid)
    signals: list[int] = []
    with handling(not_ignored(STOP_SIGNALS), lambda number, _: signals.append(number)):
        recording, log = runner.begin_recording(options, mode, target)
        with looked_after(recording, log, options.keep):
            sampler.start(recording, pid, children=options.children, spool_size=spool_size(options.keep))

            def goes_on() -> bool:
                time.sleep(_POLL_SECONDS)
                return sampler.is_sampling and not signals

            # The supervisor writes a process's file once py-spy has attached to it.
            while not (attached := any(recording.glob("[0-9]*.jsonl"))) and goes_on():
                pass
            if attached:
                until = "until Ctrl-C" if options.duration is None else f"for {options.duration:g} s"
                say(f"sampling {target.description} {until}; it will be left running")
                log.add("note", topic="attached", text=_NO_AGENT)
                log.flush()
            began = time.monotonic()
            while goes_on() and (options.duration is None or time.monotonic() - began < options.duration):
                pass
            ended = time.monotonic_ns()
            sampler.detach()
            log.add("ended", time=ended, status=0, stopped=True)
            log.flush()
        if not attached and not (profile := load(recording)).calls:
            raise UserError(" ".join(note.text for note in profile.notes) or "stopped before py-spy had attached.")
        return conclude(runner.Outcome(recording, 0), options.out)
