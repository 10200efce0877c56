"""Follows the file that a sampled process's agent is writing, for what explains its samples."""

import contextlib
import json
from collections import Counter
from pathlib import Path

from tbprof.recording.own_code import OwnCode
from tbprof.recording.sampler_link import ACTIVITY_FRAME
from tbprof.recording.writer import PROFILER_TAG


class AgentFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._read_to = 0
        self.is_real = False  # under --pid, tbprof writes the file in an agent's place
        self.stdlib = ""
        self.own_code = OwnCode()
        # By the name of the frame. Only a tag that the file explains may be used, or the recording would not load.
        self.tags = {f"{ACTIVITY_FRAME}{PROFILER_TAG}": PROFILER_TAG}
        self.time_too_deep = 0
        self.time_in_unreadable_file: Counter[str] = Counter()

    def catch_up(self) -> None:
        with contextlib.suppress(OSError), self._path.open("rb") as file:
            file.seek(self._read_to)
            for line in file:
                if not line.endswith(b"\n"):  # still being written
                    return
                self._read_to += len(line)
                match json.loads(line):
                    case {"type": "process", "stdlib": stdlib}:
                        self.stdlib = stdlib
                    case {"type": "own_code", "helpers": helpers}:
                        self.own_code, self.is_real = OwnCode(frozenset(helpers)), True
                    case {"type": "activity", "tag": tag}:
                        self.tags[f"{ACTIVITY_FRAME}{tag}"] = tag
                    case {"type": "too_deep", "duration": duration}:
                        self.time_too_deep += duration
                    case {"type": "unreadable_file", "path": path, "duration": duration}:
                        self.time_in_unreadable_file[path] += duration
