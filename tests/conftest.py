import compileall
import signal

import pytest
from support import ROOT, record

# A shell's `&` and nohup make a process ignore these, and every program that the tests start would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)
# Under PYTHONDONTWRITEBYTECODE, each of a thousand runs would compile tbprof again.
compileall.compile_dir(ROOT / "tbprof", quiet=2)


@pytest.fixture(scope="session")
def logdir(tmp_path_factory):
    """Small sample logs. Do not write to them."""
    from tbprof.traffic.sample_logs import write_sample_logs

    folder = tmp_path_factory.mktemp("logs")
    write_sample_logs(folder, steps=100)
    return folder


@pytest.fixture(scope="session")
def toured(tmp_path_factory, logdir):
    """`toured(mode)`: a finished Run of two tours of real TensorBoard, made once. Do not record into its folder."""
    runs = {}

    def run(mode):
        if mode not in runs:
            flags = ["--tour", "--repeat=2", f"--logdir={logdir}", "--port=0", "--load_fast=false"]
            runs[mode] = record(mode, *flags, cwd=tmp_path_factory.mktemp(mode))
        return runs[mode]

    return run
