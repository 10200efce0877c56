"""Follows the marks that agents write while the server runs: where it listens, and whether it is ready."""

import json
from pathlib import Path

from tbprof.recording.records import Record

_MARK = b'{"type":"mark"'


class Milestones:
    """Each reader keeps one of its own, so that threads share nothing."""

    def __init__(self, recording: Path) -> None:
        self._recording = recording
        self._offsets: dict[Path, int] = {}
        self._marks: dict[str, list[Record]] = {}
        self.pids: set[int] = set()  # of the processes in which the agent has started

    def named(self, name: str) -> list[Record]:
        """As of the last refresh, oldest first. Each has the `pid` of its process."""
        return sorted(self._marks.get(name, ()), key=lambda mark: mark["time"])

    def reached(self, name: str) -> bool:
        if name not in self._marks:
            self.refresh()
        return name in self._marks

    def refresh(self) -> None:
        for path in self._recording.glob("[0-9]*.jsonl"):
            pid = int(path.name.partition("-")[0])
            self.pids.add(pid)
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
                    self._marks.setdefault(mark["name"], []).append({**mark, "pid": pid})
