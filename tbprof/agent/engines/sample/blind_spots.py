"""Looks out for stacks that py-spy cannot read, as its own count of errors says little of them.

It gives up on a stack that is too deep, but so slowly that one error stands for many samples. And it passes in silence
over a frame whose file name is not UTF-8.
"""

from __future__ import annotations

import sys
from types import FrameType

from tbprof.agent import journal, quiet
from tbprof.recording.sampler_link import DEEPEST_STACK


def _is_readable(path: str) -> bool:
    try:
        path.encode()
    except UnicodeEncodeError:
        return False
    return True


def _paths_on(frame: FrameType | None) -> list[str]:
    paths = []
    while frame is not None:
        paths.append(frame.f_code.co_filename)
        frame = frame.f_back
    return paths


class BlindSpots:
    def __init__(self) -> None:
        self._looked_at = quiet.now()

    def look(self) -> None:
        """What is seen now stands for all the time since the last look."""
        before, self._looked_at = self._looked_at, quiet.now()
        duration = self._looked_at - before
        stacks = [_paths_on(frame) for frame in sys._current_frames().values()]
        if any(len(paths) > DEEPEST_STACK for paths in stacks):
            journal.add("too_deep", duration=duration)
        for path in set().union(*stacks):
            if not _is_readable(path):
                journal.add("unreadable_file", path=path, duration=duration)
