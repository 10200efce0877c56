"""The process that minds every py-spy of a run, until its standard input closes.

It has a session of its own, out of reach of the terminal's signals. However tbprof ends, even by SIGKILL, the pipe
closes, and the supervisor takes py-spy off the server and saves the samples.
"""

import json
import select
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tbprof.modes.sample.py_spy import Options
from tbprof.modes.sample.running import Running
from tbprof.modes.sample.sampled_process import SampledProcess
from tbprof.modes.sample.samples_file import note_in_run

_POLL_SECONDS = 0.025


def _why_no_samples(processes: list[SampledProcess]) -> str | None:
    if not processes or any(process.file.samples for process in processes):
        return None
    if any(process.was_attached for process in processes):
        return "py-spy took no sample before the end. Run for longer, give a higher --rate, or use `tbprof attach`."
    return processes[0].refusal


def supervise(recording: Path, options: Options, pid: int, children: bool) -> None:
    with ThreadPoolExecutor(1) as converter:
        choice = Running(recording, options, converter, pid, children=children)
        try:
            while True:
                choice.step()
                if choice.is_over or select.select([sys.stdin], [], [], _POLL_SECONDS)[0]:
                    break
        finally:
            for process in choice.active:
                process.stop()
            choice.close()
    for process in choice.processes:
        process.file.close()
    if reason := _why_no_samples(choice.processes):
        note_in_run(recording, reason)


if __name__ == "__main__":
    # py-spy inherits this. It saves nothing on these signals, which a service manager sends to every process.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    settings = json.loads(sys.argv[1])
    supervise(Path(settings["recording"]), Options(*settings["options"]), settings["pid"], settings["children"])
