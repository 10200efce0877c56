"""Counts each unit's outbound HTTP calls, which a sampler cannot, and finds the loop that makes them."""

from __future__ import annotations

import dis
from types import FrameType

from tbprof.agent import journal, quiet
from tbprof.agent.work import answers, unit

_SEVERAL = 5
_NO_LOOP = ("", 0)

_in_a_loop: dict[tuple[str, int, int], bool] = {}  # by a function's path and first line, and an instruction


class _Calls:
    def __init__(self) -> None:
        self.count = 0
        self.loop = _NO_LOOP


def _is_in_a_loop(frame: FrameType) -> bool:
    """A `for` begins with an instruction that jumps to its end."""
    code, here = frame.f_code, frame.f_lasti
    key = (code.co_filename, code.co_firstlineno, here)
    if key not in _in_a_loop:
        loops = (one for one in dis.get_instructions(code) if one.opname == "FOR_ITER")
        _in_a_loop[key] = any(loop.offset < here < loop.argval for loop in loops)
    return _in_a_loop[key]


def _nearest_loop() -> tuple[str, int]:
    frame: FrameType | None = quiet.get_frame()
    while frame is not None and not (answers.is_a_loose_file(frame.f_code.co_filename) and _is_in_a_loop(frame)):
        frame = frame.f_back
    return _NO_LOOP if frame is None else (frame.f_code.co_filename, frame.f_lineno or 0)


def _at_end(ended: unit.Unit, calls: _Calls) -> None:
    if calls.count >= _SEVERAL:
        journal.add("outbound", rows=[(ended.route.route, calls.count, *calls.loop)])


def count(client: object) -> None:
    """Call under PROFILER."""
    if running := unit.current():
        calls = running.state(_at_end, _Calls)
        calls.count += 1
        if calls.count == _SEVERAL:
            calls.loop = _nearest_loop()
