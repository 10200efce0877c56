"""The runner's half of `tbprof sample`: finds py-spy, and starts and stops the supervisor."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from tbprof.errors import UserError
from tbprof.model import NANOSECONDS
from tbprof.modes.mode import Mode
from tbprof.modes.sample.py_spy import Options
from tbprof.modes.sample.samples_file import note_in_run
from tbprof.supervise import process_tree

DEFAULT_RATE = 100


class Sampler:
    def __init__(self, options: Options) -> None:
        self._options = options
        self._supervisor: subprocess.Popen[bytes] | None = None

    def start(self, recording: Path, running_pid: int | None = None, *, children: bool = True) -> None:
        self._recording = recording.absolute()
        settings = {
            "recording": str(self._recording),
            "options": self._options,
            "pid": running_pid,
            "children": children,
        }
        self._supervisor = process_tree.start_child(
            [sys.executable, "-m", "tbprof.modes.sample.supervisor", json.dumps(settings)],
            # -m imports from the working folder, and the user's may have modules named like the standard ones.
            cwd=Path(__file__).parents[3],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            start_new_session=True,
        )

    @property
    def is_sampling(self) -> bool:
        return self._supervisor is not None and self._supervisor.poll() is None

    def attach(self, pid: int, recording: Path) -> None:
        self.start(recording)

    def detach(self) -> None:
        if self._supervisor is None:
            return
        self._supervisor.communicate()
        process_tree.forget_child(self._supervisor)
        if self._supervisor.returncode:
            note_in_run(self._recording, "The process that runs py-spy ended early, so samples are missing.")


def _find_py_spy() -> str:
    # tbprof's environment need not be activated.
    folders = [sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath)]
    found = shutil.which("py-spy", path=os.pathsep.join(folders))
    if found is None:
        raise UserError("`tbprof sample` needs py-spy. Run `pip install py-spy`.")
    return os.path.abspath(found)


def sample_mode(rate: int) -> tuple[Mode, Sampler]:
    sampler = Sampler(Options(_find_py_spy(), rate))
    settings = {"tbprof_pid": os.getpid()}
    return Mode("sample", ("wall",), "sample", settings, NANOSECONDS // rate, sampler), sampler
