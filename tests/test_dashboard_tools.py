"""lines, diff, compare and the exports treat a dashboard's units as they treat routes. On real Streamlit."""

import json
import shlex

import pytest
from support import PYTHON, record, tbprof, write_program
from test_contracts import free_port

pytestmark = pytest.mark.heavy

APP = """
    import time
    import streamlit as st

    def load_sales():
        for _ in range({queries}):
            time.sleep(0.05)

    load_sales()
    st.text("all loaded")
"""
# Three page loads, as the browser asks for them: a BackMsg whose field 11, rerun_script, is empty.
DRIVER = """
    import os
    from websockets.sync.client import connect

    for _ in range(3):
        with connect(os.environ["TBPROF_URL"].replace("http", "ws", 1).rstrip("/") + "/_stcore/stream") as socket:
            socket.send(bytes([11 << 3 | 2, 0]))
            while b"all loaded" not in socket.recv(60):
                pass
"""
DRIVE = f"--drive={shlex.join([PYTHON, 'driver.py'])}"
RERUN = "rerun app.py"


def serve(version):
    return [
        *["streamlit", "run", f"{version}/app.py", "--server.address=127.0.0.1", f"--server.port={free_port()}"],
        *["--server.headless=true", "--browser.gatherUsageStats=false", "--server.fileWatcherType=none"],
    ]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    write_program(folder, DRIVER, "driver.py")
    for version, queries in {"base": 1, "head": 6}.items():
        write_program(folder, APP.format(queries=queries), f"{version}/app.py")
    return folder


def test_lines_times_a_script_that_is_run_through_exec(project):
    run = record("lines", "--function=head/app.py:load_sales", DRIVE, "--", *serve("head"), cwd=project)
    assert {row["line"]: row["hits"] for row in run.report()["lines"]} == {6: 21, 7: 18}


def test_diff_and_the_exports_have_the_rerun(project):
    base, head = (record("both", DRIVE, "--", *serve(version), cwd=project).recording for version in ("base", "head"))
    difference = json.loads(tbprof("diff", "--json", base, head, cwd=project).stdout)
    assert [row["route"] for row in difference["routes"]].count(RERUN) == 1

    def exported(format_, *options):
        return tbprof("export", head, f"--format={format_}", "--output=-", *options, cwd=project).stdout

    events = json.loads(exported("chrome"))["traceEvents"]
    assert sum(event["name"] == RERUN and event["ph"] in "Xb" for event in events) == 3
    assert "load_sales" in exported("folded", f"--route={RERUN}")
    assert "load_sales" not in exported("folded", "--route=/_stcore/stream")


def test_compare_judges_the_rerun(project):
    commands = [f"--{version}={shlex.join(serve(version))}" for version in ("base", "head")]
    done = tbprof("compare", *commands, DRIVE, f"--route={RERUN}", "--rounds=2", "--repeat=1", "--json", cwd=project)
    (row,) = json.loads(done.stdout)["routes"]
    assert (row["route"], row["requests"]) == (RERUN, 3)
    assert row["warm"]["head"] >= 0.3  # the script's own sleeps
