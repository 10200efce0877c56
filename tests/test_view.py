"""The server of `tbprof view`. page/test_live.py has it follow a live run."""

import os
import pwd
import re
import socket
import sys

import pytest
from support import eventually, fetch, launch, profile_program, refusal

from tbprof.commands.view import listen


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return profile_program("wall", tmp_path_factory.mktemp("view"), "def the_secret_name(): pass\nthe_secret_name()")


@pytest.fixture(scope="module")
def url(run):
    with launch("view", "--no-browser", cwd=run.folder) as viewer:
        yield viewer.url()


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:8000", "127.0.0.1:1", "[::1]:6006"])
def test_its_own_names_are_served_on_any_port_as_a_tunnel_needs(url, host):
    status, body = fetch(url, headers={"Host": host})
    assert (status, b"the_secret_name" in body) == (200, True)


@pytest.mark.parametrize("host", ["example.com", "localhost.example.com:80", "127.0.0.1:80@example.com", ""])
@pytest.mark.parametrize("path", ["/", "/data.json"])
def test_a_foreign_host_header_is_refused(url, host, path):
    answer = fetch(url + path, headers={"Host": host})
    assert answer == (403, b"tbprof view answers only to localhost and 127.0.0.1.\n")


@pytest.mark.skipif(sys.platform != "linux" or os.geteuid() != 0, reason="needs Linux, and root to act as another user")
def test_another_user_of_the_machine_is_refused(url):
    os.seteuid(pwd.getpwnam("nobody").pw_uid)
    try:
        client = socket.socket()
    finally:
        os.seteuid(0)
    with client:
        client.connect(("127.0.0.1", int(url.rpartition(":")[2])))
        client.sendall(b"GET / HTTP/1.0\r\nHost: localhost\r\n\r\n")
        answer = client.makefile("rb").read()
    assert answer.endswith(b"\r\n\r\ntbprof view answers only to the user who started it.\n")


def test_it_listens_on_loopback_only(run):
    with listen(run.recording, 0) as server:
        assert server.socket.getsockname()[0] == "127.0.0.1"


def test_it_serves_only_the_report(url):
    assert fetch(url + "/app.py")[0] == 404
    assert fetch(url, data=b"x")[0] == 405


def test_unchanged_data_is_not_sent_again(url):
    version = re.search(rb'"version":"(\w+)"', fetch(url + "/data.json")[1])[1].decode()
    assert fetch(f"{url}/data.json?after={version}") == (204, b"")


def test_it_opens_a_browser_and_ctrl_c_ends_it_quietly(run, tmp_path):
    opened = tmp_path / "opened"
    with launch("view", "profile.pstats", cwd=run.folder, env={"BROWSER": f"sh -c 'echo %s > {opened}'"}) as viewer:
        url = viewer.url()
        assert eventually(lambda: opened.exists() and opened.read_text()) == f"{url}/\n"
        assert b"the_secret_name" in fetch(url)[1]
        ended = viewer.stop()
    assert (ended.returncode, len(ended.stdout.splitlines())) == (0, 1)


def test_refusals(run, tmp_path):
    assert "no recording in" in refusal("view", cwd=tmp_path)
    assert "app.py is not a pstats file" in refusal("view", "app.py", cwd=run.folder)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"cannot listen on port {port}" in refusal("view", f"--port={port}", cwd=run.folder)
