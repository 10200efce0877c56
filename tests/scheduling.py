"""A pytest plugin that shares the tests out among xdist's workers, and runs those marked `real_time` alone."""

import fcntl

import pytest
from support import shared_folder

_REAL_TIME = "real_time"


def _group(item):
    """Tests of one group go to one worker, so that a recording or a browser that they share is made once."""
    if item.get_closest_marker(_REAL_TIME):
        return _REAL_TIME
    scopes = {fixture.scope for *_, fixture in item._fixtureinfo.name2fixturedefs.values()}
    if "package" in scopes:
        return item.path.parent.name
    return item.path.stem if "module" in scopes else None


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(items):
    groups = {item: _group(item) for item in items}
    for item, group in groups.items():
        if group:
            item.add_marker(pytest.mark.xdist_group(group))
    yield
    # Groups take longest, so they start first and single tests fill the gaps.
    items.sort(key=lambda item: (groups[item] == _REAL_TIME, groups[item] is None))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_protocol(item):
    """Outside pytest-timeout's hook, so that the wait for a turn does not count against the test."""
    folder = shared_folder(item.config)
    alone = item.get_closest_marker(_REAL_TIME)
    with (folder / "queue.lock").open("w") as queue, (folder / "machine.lock").open("w") as machine:
        # Whoever waits for the machine holds the queue, so that later tests cannot overtake it for ever.
        fcntl.flock(queue, fcntl.LOCK_EX)
        fcntl.flock(machine, fcntl.LOCK_EX if alone else fcntl.LOCK_SH)
        fcntl.flock(queue, fcntl.LOCK_UN)
        try:
            return (yield)
        finally:
            fcntl.flock(machine, fcntl.LOCK_UN)  # closing would not do it while a fork of this process lives
