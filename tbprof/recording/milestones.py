"""Follows the marks that agents write while the server runs: where it listens, and whether it is ready."""

import json
from pathlib import Path

from tbprof.recording.records import Record

_MARK = b'{"type":"mark"'


class Milestones:
    def __init__(self, recording: Path) -> None:
        self._recording = recording
        self._offsets: dict[Path, int] = {}
        self.marks: dict[str, Record] = {}  # the first of each name

    @property
    def agent_started(self) -> bool:
        return bool(self._offsets)

    def reached(self, name: str) -> bool:
        if name not in self.marks:
            self.refresh()
        return name in self.marks

    def refresh(self) -> None:
        for path in sorted(self._recording.glob("[0-9]*.jsonl")):
            offset = self._offsets.setdefault(path, 0)
            try:
                with path.open("rb") as file:
                    file.seek(offset)
                    whole_lines = file.read().rpartition(b"\n")[0]
            except OSError:
                continue
            if whole_lines:
                self._offsets[path] += len(whole_lines) + 1
            for line in whole_lines.split(b"\n"):
                if line.startswith(_MARK):
                    mark = json.loads(line)
                    self.marks.setdefault(mark["name"], mark)
