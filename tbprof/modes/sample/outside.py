"""The command's half of `tbprof sample --pid`: finds py-spy, and starts and stops the supervisor."""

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
HIGHEST_RATE = 1000


class Sampler:
    def __init__(self, options: Options) -> None:
        self._options = options
        self._supervisor: subprocess.Popen[bytes] | None = None

    def start(self, recording: Path, pid: int, *, children: bool, spool_size: int = 0) -> None:
        self._recording = recording.absolute()
        settings = {
            "recording": str(self._recording),
            "options": self._options._replace(spool_size=spool_size),
            "pid": pid,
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
        raise UserError("`tbprof sample --pid` needs py-spy. Run `pip install py-spy`.")
    return os.path.abspath(found)


def outside_mode(rate: int, *, native: bool) -> tuple[Mode, Sampler]:
    mode = Mode("sample", ("wall",), "off", sample_interval=NANOSECONDS // rate)
    return mode, Sampler(Options(_find_py_spy(), rate, native))
