"""What engines need to know of the code in this process: whose it is, its names, and where it is suspended."""

from __future__ import annotations

import gc
import os
from collections.abc import Iterator
from types import AsyncGeneratorType, CodeType, CoroutineType, FrameType, FunctionType

PACKAGE_FOLDER = os.path.dirname(os.path.dirname(os.path.dirname(__file__))) + os.sep

CO_ASYNC = 0x80 | 0x100 | 0x200  # coroutines of both kinds, and asynchronous generators


def is_profilers(code: CodeType) -> bool:
    return code.co_filename.startswith(PACKAGE_FOLDER)


def suspended_frames() -> list[FrameType]:
    """The frames of coroutines that have started and are waiting to go on."""
    frames = []
    for candidate in gc.get_objects():
        if type(candidate) is CoroutineType and candidate.cr_await is not None:
            frames.append(candidate.cr_frame)
        elif type(candidate) is AsyncGeneratorType and candidate.ag_await is not None:
            frames.append(candidate.ag_frame)
    return [frame for frame in frames if frame is not None]


def named_code() -> Iterator[tuple[CodeType, str]]:
    """The code of each function that exists, with its qualified name, unless a decorator has changed that."""
    for candidate in gc.get_objects():
        if type(candidate) is FunctionType and not hasattr(candidate, "__wrapped__"):
            code, name = candidate.__code__, candidate.__qualname__
            if name.rpartition(".")[2] == code.co_name:
                yield code, name
