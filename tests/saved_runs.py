"""Runs of the programs in faults/ that were saved, so that tests of the analysis need no real time.

`python tests/saved_runs.py [PROGRAM...]` records them again, as is needed when a finding asks for new evidence.
"""

import sys
import tempfile
import zipfile
from pathlib import Path

from support import PYTHON, ROOT, Run, record

FAULTS = ROOT / "tests" / "faults"
MODES = {
    "gil_holders.py": "both",
    "large_heap.py": "wall",
    "load_bursts.py": "both",
    "loop_blockers.py": "wall",
    "rival_routes.py": "sample",
    "slow_answers.py": "wall",
    "slow_pages.py": "wall",
    "slow_views.py": "wall",
    "uneven_requests.py": "wall",
}


def _archive(program):
    return (ROOT / "tests" / "data" / "faults" / program).with_suffix(".zip")


def saved_run(program, folder):
    """The Run, unpacked into `folder` beside the program as it then was."""
    with zipfile.ZipFile(_archive(program)) as archive:
        archive.extractall(folder)
    return Run(folder, 0, (folder / "stdout.txt").read_text(), "")


def _save(program, folder):
    run = record(MODES[program], "--", PYTHON, FAULTS / program, cwd=folder)
    texts = {file.relative_to(folder): file.read_text() for file in run.recording.glob("*.*")}
    texts |= {"stdout.txt": run.stdout, program: (FAULTS / program).read_text()}
    # The same paths whoever records. The environment may be inside the checkout, so it comes first.
    places = {sys.prefix: "/opt/env", sys.base_prefix: "/usr", FAULTS: "/srv", ROOT: "/opt/tbprof", folder: "/var/run"}
    with zipfile.ZipFile(_archive(program), "w", zipfile.ZIP_LZMA) as archive:
        for name, text in texts.items():
            for here, anywhere in places.items():
                text = text.replace(str(here), anywhere)
            archive.writestr(str(name), text)


if __name__ == "__main__":
    for program in sys.argv[1:] or MODES:
        with tempfile.TemporaryDirectory() as folder:
            _save(program, Path(folder))
