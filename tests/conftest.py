import fcntl
import gc
import json
import os
import signal
import sys
from dataclasses import astuple
from pathlib import Path

import pytest
from support import BIN, Run, record, shared_folder

pytest_plugins = ["scheduling"]

# A shell's `&` and nohup make a process ignore these, and every program that the tests start would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)
signal.signal(signal.SIGQUIT, signal.SIG_DFL)
# The tests launch servers by name, and must get this environment's.
os.environ["PATH"] = os.pathsep.join([BIN, os.environ["PATH"]])
# With this set, each of a thousand runs would compile tbprof and its framework again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False


def pytest_collection_finish():
    # Reports are made in this process. As in the command, the collector should not keep scanning what is there to stay.
    gc.freeze()
    gc.set_threshold(100_000)


def pytest_runtest_logreport(report):
    """From this list, CI finds the tests that none of its steps ran."""
    if report.when == "call" and report.passed and (path := os.environ.get("TBPROF_TEST_PASSED")):
        with open(path, "a") as passed:
            print(report.nodeid, file=passed)


@pytest.fixture(scope="session")
def logdir(tmp_path_factory):
    """Small sample logs. Do not write to them."""
    from tbprof.traffic.sample_logs import write_sample_logs

    folder = tmp_path_factory.mktemp("logs")
    write_sample_logs(folder, steps=100)
    return folder


@pytest.fixture(scope="session")
def shared_run(pytestconfig, tmp_path_factory):
    """`shared_run(name, make)`: the Run of `make(folder)`, made once for all files and workers. Leave it as it is."""

    def run(name, make):
        saved = shared_folder(pytestconfig) / f"{name}.json"
        with saved.open("a") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            if not saved.stat().st_size:
                json.dump(astuple(make(tmp_path_factory.mktemp(name))), file, default=str)
                file.flush()
        folder, *outcome = json.loads(saved.read_text())
        return Run(Path(folder), *outcome)

    return run


@pytest.fixture(scope="session")
def toured(shared_run, logdir):
    """`toured(mode)`: a shared Run of two tours of real TensorBoard."""
    flags = ["--tour", "--repeat=2", f"--logdir={logdir}", "--host=127.0.0.1", "--port=0", "--load_fast=false"]
    return lambda mode: shared_run(f"toured-{mode}", lambda folder: record(mode, *flags, cwd=folder))
