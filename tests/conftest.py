import fcntl
import json
import os
import signal
import sys
from dataclasses import astuple
from pathlib import Path

import pytest
from support import BIN, Run, record

# A shell's `&` and nohup make a process ignore these, and every program that the tests start would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)
# The tests launch servers by name, and must get this environment's.
os.environ["PATH"] = os.pathsep.join([BIN, os.environ["PATH"]])
# With this set, each of a thousand runs would compile tbprof and its framework again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False


@pytest.fixture(scope="session")
def logdir(tmp_path_factory):
    """Small sample logs. Do not write to them."""
    from tbprof.traffic.sample_logs import write_sample_logs

    folder = tmp_path_factory.mktemp("logs")
    write_sample_logs(folder, steps=100)
    return folder


@pytest.fixture(scope="session")
def toured(tmp_path_factory, logdir):
    """`toured(mode)`: a Run of two tours of real TensorBoard, shared by all workers. Do not record into its folder."""
    shared = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        shared = shared.parent

    def run(mode):
        saved = shared / f"toured-{mode}.json"
        with saved.open("a") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            if not saved.stat().st_size:
                flags = ["--tour", "--repeat=2", f"--logdir={logdir}", "--port=0", "--load_fast=false"]
                json.dump(astuple(record(mode, *flags, cwd=tmp_path_factory.mktemp(mode))), file, default=str)
                file.flush()
        folder, *outcome = json.loads(saved.read_text())
        return Run(Path(folder), *outcome)

    return run
