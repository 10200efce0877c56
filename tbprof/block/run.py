"""What a block did."""

from __future__ import annotations

import functools
import os
import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

from tbprof.block import counts, targets
from tbprof.recording.writer import CALL_COUNTS

if TYPE_CHECKING:
    from tbprof.analysis.profile_analysis import Analysis

F = TypeVar("F", bound=Callable[..., Any])


class NotMeasured(RuntimeError):
    """The mode, or a limit, kept a figure from being known."""


def as_profilers_work(function: F) -> F:
    """Keep what `function` calls out of any profile that is being recorded around it."""

    @functools.wraps(function)
    def unseen(*args: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        if "_tbprof" not in sys.__dict__:
            return function(*args, **keywords)
        agent = sys.__dict__["_tbprof"]
        token = agent.enter_profiler_work()
        try:
            return function(*args, **keywords)
        finally:
            agent.leave_profiler_work(token)

    return cast(F, unseen)


class Run:
    """The result of one block. Read it after the block has ended."""

    def __init__(self, visit: Any) -> None:
        self._visit = visit
        self._analysis: Analysis | None = None

    @property
    def _has_ended(self) -> bool:
        return self._visit is not None and self._visit.has_ended

    def _measured(self) -> Any:
        if not self._has_ended:
            raise RuntimeError("there is no result yet: read it after the block has ended")
        if not self._visit.records:
            raise NotMeasured("this tbprof run cannot tell a block's work apart. `tbprof both` can")
        return self._visit

    def _statements(self) -> Counter[counts.Statement]:
        return counts.statements(self._measured().records)

    def _callers(self, target: targets.Target) -> Counter[counts.Row | None]:
        records = self._measured().records
        if not any(kind == "engine" and CALL_COUNTS in fields["knows"] for kind, fields in records):
            raise NotMeasured("a sampler counts no calls. The mode `both` does")
        row = sys.__dict__["_tbprof"].row_of(target)
        if row is not None and row[0].startswith("(other "):
            raise NotMeasured("this process reached tbprof's limit of distinct functions before it called that one")
        return Counter() if row is None else counts.callers(records, row)

    def _analyse(self) -> Analysis:
        from tbprof.block import recordings  # all that reports need, which takes a while to import

        if self._analysis is None:
            self._analysis = recordings.analyse(self._measured())
        return self._analysis

    @as_profilers_work
    def calls(self, function: Callable[..., Any] | property | str) -> int:
        """How often it was called. A name is "module:function" or "module:Class.method", and must exist."""
        return self._callers(targets.find_target(function)).total()

    @property
    @as_profilers_work
    def query_count(self) -> int:
        """How many statements went to a database."""
        return self._statements().total()

    @as_profilers_work
    def text(self) -> str:
        """What `tbprof report` prints: first what is slow, and then the tables."""
        from tbprof.block import recordings

        return recordings.as_text(self._analyse())

    @as_profilers_work
    def json(self) -> dict[str, Any]:
        """What `tbprof report --json` prints, parsed."""
        from tbprof.block import recordings

        return recordings.as_json(self._analyse())

    @as_profilers_work
    def save(self, folder: str | os.PathLike[str] = ".") -> Path:
        """Write a recording in `folder`, as `--out` does, and return its path. `tbprof report FOLDER` reads it."""
        from tbprof.block import recordings

        return recordings.save(Path(folder), self._measured())
