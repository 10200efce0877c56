"""Budgets for tests, and `pytest --tbprof`. Until one of them is asked for, nothing else of tbprof's is imported."""

from __future__ import annotations

import sys
from collections.abc import Generator

import pytest

MARKER = "tbprof"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("tbprof")
    group.addoption("--tbprof", action="store_true", help="profile the tests, and end with what is slow")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        'tbprof(max_queries=10, max_calls={"module:function": 5}): fail the test if it runs more database statements, '
        "or calls a function more often. Fixtures are not counted.",
    )
    if config.getoption("tbprof"):
        from tbprof.pytest_plugin.whole_run import WholeRun

        config.pluginmanager.register(WholeRun(config), "tbprof-run")


def pytest_collection_finish(session: pytest.Session) -> None:
    # The agent takes its copy of the standard library now, before a fixture has patched anything.
    if any(item.get_closest_marker(MARKER) for item in session.items) and not session.config.getoption("collectonly"):
        from tbprof.pytest_plugin import tests

        tests.prepare()


@pytest.hookimpl(hookwrapper=True, trylast=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, object, None]:
    agent = getattr(sys, "_tbprof", None)
    if item.get_closest_marker(MARKER) or (agent is not None and agent.running_session() is not None):
        from tbprof.pytest_plugin import tests

        yield from tests.run_as_unit(item, list(item.iter_markers(MARKER)))
    else:
        yield
