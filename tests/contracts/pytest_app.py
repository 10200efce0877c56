"""A test suite that loads no installed plugin, as where tbprof is not in the suite's environment."""

import contextlib
import io
import os

UNITS = {"pytest_app.py::test_once": 1, "pytest_app.py::test_twice": 1}
WORK = {"pytest_app.py::test_once": 1, "pytest_app.py::test_twice": 2}
MOVED = ("_pytest", "consider_env")
ENV = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": ""}


def work():
    return 1


def test_once():
    assert work() == 1


def test_twice():
    assert work() + work() == 2


if __name__ == "__main__":
    import pytest

    options = ["--noconftest", "-p", "no:cacheprovider", "-c", os.devnull, "--rootdir", os.path.dirname(__file__)]
    with contextlib.redirect_stdout(io.StringIO()) as output:
        status = pytest.main([*options, "-q", __file__])
    print(status, output.getvalue().splitlines()[-1].partition(" in ")[0])
