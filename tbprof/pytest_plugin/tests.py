"""Runs a test as a unit of work, and holds it to its budget."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Generator, Iterator
from typing import Any

import pytest

from tbprof.block.profiler import Profiler
from tbprof.block.run import NotMeasured, as_profilers_work
from tbprof.pytest_plugin.budgets import BadBudget, Budget

_KIND = "test"


def prepare() -> None:
    # If the agent cannot run here, each budget fails with the reason.
    with contextlib.suppress(ImportError), Profiler():
        pass


def _name(item: pytest.Item) -> str:
    """Without its parameters, which may be anyone's data. So all cases of one test share a name."""
    path, separator, rest = item.nodeid.partition("::")
    return path + separator + rest.partition("[")[0]


@contextlib.contextmanager
def _measuring(item: pytest.Item, profiler: Profiler) -> Iterator[None]:
    """The function itself is wrapped. So an async test is measured in its own task, and unittest's setUp is not."""
    if not isinstance(item, pytest.Function):
        with profiler:
            yield
        return
    original = item.obj
    item.obj = profiler(original)
    # pytest leaves an async method of a TestCase for that to find.
    own = vars(item.instance) if hasattr(item.instance, "_testMethodName") else {}
    own[item.name] = item.obj
    try:
        yield
    finally:
        own.pop(item.name, None)
        if item._obj is not None:
            item.obj = original


def _fail(outcome: Any, message: str) -> None:
    outcome.force_exception(pytest.fail.Exception(message, pytrace=False))


@as_profilers_work
def _check(item: pytest.Item, budget: Budget, profiler: Profiler, outcome: Any) -> None:
    if not profiler._has_ended:
        _fail(outcome, "tbprof could not check the budget: another plugin ran this test without calling its function")
        return
    try:
        if excess := budget.excess(profiler, item.config.rootpath):
            _fail(outcome, excess)
    except NotMeasured as error:
        warnings.warn(pytest.PytestWarning(f"tbprof did not check the budget: {error}"), stacklevel=1)


def run_as_unit(item: pytest.Item, marks: list[pytest.Mark]) -> Generator[None, Any, None]:
    try:
        budget = as_profilers_work(Budget)(marks) if marks else None
    except BadBudget as error:
        _fail((yield), f"tbprof: {error}")
        return
    profiler = Profiler("both" if budget else None, kind=_KIND, name=_name(item))
    with _measuring(item, profiler):
        outcome = yield
    if budget and outcome.excinfo is None and not getattr(item, "_excinfo", None):  # where unittest's failures wait
        _check(item, budget, profiler, outcome)
