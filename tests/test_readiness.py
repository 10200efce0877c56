"""Requests go to the application's port, once it is ready, and start-up ends at that moment."""

import contextlib
import http.client
import os
import shlex
import socket
import subprocess
import sys

import pytest
from support import (
    PYTHON,
    TBPROF,
    Run,
    fetch,
    free_port,
    is_running,
    launch,
    profile_program,
    record,
    refusal,
    write_program,
)

from tbprof import runner
from tbprof.targets.target import Target

APP = """
import http.server, os, socket, sys, threading, time
from wsgiref.simple_server import make_server

def load_model():
    pass

def work():
    return b"done"

def app(environ, start_response):
    start_response("200 OK", [])
    return [work()]

class Metrics(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(204)
        self.end_headers()

def serve_aside(server):
    serving = threading.Event()
    server.service_actions = serving.set
    thread = threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True)
    thread.start()
    serving.wait()
    return thread
"""
SERVE = 'make_server("127.0.0.1", 0, app).serve_forever()\n'
FETCH = "import os, urllib.request as u; u.build_opener(u.ProxyHandler({})).open(os.environ['TBPROF_URL'] + '/work')"


def replayed(folder, *arguments, **options):
    (folder / "paths.txt").write_text("/work\n")
    return record("wall", "--replay=paths.txt", *arguments, cwd=folder, **options)


def assert_served_after_start_up(run):
    assert run.report().calls("work") == 1
    start_up = run.report("--activity=startup")
    assert (start_up.calls("load_model"), start_up.calls("work")) == (1, 0)


@pytest.mark.heavy
@pytest.mark.parametrize(
    "source",
    [
        'serve_aside(http.server.HTTPServer(("127.0.0.1", 0), Metrics))\nload_model()\n' + SERVE,
        'socket.create_server(("127.0.0.1", 0)).close()\nload_model()\n' + SERVE,
        'server = make_server("127.0.0.1", 0, app)\nload_model()\nserver.serve_forever()',
        'load_model()\nserve_aside(make_server("127.0.0.1", 0, app)).join()',
        "import multiprocessing.connection as c\nchannel = c.Listener(('127.0.0.1', 0))\n"
        f"def main():\n load_model()\n {SERVE}"
        "import multiprocessing as m\nm.get_context('fork').Process(target=main).start()\ntime.sleep(600)",
    ],
    ids=["metrics first", "free port tested first", "loads after listening", "on a thread", "in a child"],
)
def test_the_applications_port_gets_the_requests(source, tmp_path):
    write_program(tmp_path, APP + source)
    assert_served_after_start_up(replayed(tmp_path, "--", PYTHON, "app.py"))


def test_server_port_overrules_the_main_thread(tmp_path):
    port = free_port()
    source = f"""
load_model()
metrics = http.server.HTTPServer(("127.0.0.1", 0), Metrics)
metrics.service_actions = lambda: vars(metrics).pop("service_actions") and serve_aside(
    make_server("127.0.0.1", {port}, app)
)
metrics.serve_forever(0.01)
"""
    write_program(tmp_path, APP + source)
    assert_served_after_start_up(replayed(tmp_path, f"--server-port={port}", "--", PYTHON, "app.py"))


INHERITED = """
load_model()
listener = socket.socket(fileno=int(sys.argv[1]))
while True:
    with listener.accept()[0] as client:
        client.recv(4096)
        client.sendall(b"HTTP/1.0 200 OK\\r\\n\\r\\n" + work())
"""


def test_compare_finds_an_inherited_socket(tmp_path):
    program = write_program(tmp_path, APP + INHERITED)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.set_inheritable(True)
        with runner.serving(Target([PYTHON, str(program), str(listener.fileno())], "app")) as server:
            assert server.address.port == listener.getsockname()[1]
            assert fetch(server.address.url) == (200, b"done")


def test_a_replay_finds_an_inherited_socket(tmp_path):
    write_program(tmp_path, APP + INHERITED)
    (tmp_path / "paths.txt").write_text("/work\n")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [*TBPROF, "wall", "--replay=paths.txt", "--", PYTHON, "app.py", str(listener.fileno())]
        subprocess.run(command, cwd=tmp_path, pass_fds=[listener.fileno()], capture_output=True, check=True)
    assert_served_after_start_up(Run(tmp_path, 0, "", ""))


UNSEEN = "import _socket\nports = [_socket.socket(), _socket.socket()]\n" + (
    'for port in ports:\n    port.bind(("127.0.0.1", 0))\n    port.listen()\ntime.sleep(600)'
)


@pytest.mark.heavy
def test_two_ports_that_nothing_tells_apart_need_the_option(tmp_path):
    write_program(tmp_path, APP + UNSEEN)
    run = replayed(tmp_path, "--", PYTHON, "app.py", check=False)
    assert run.returncode == 1
    assert "Name the application's with --server-port." in run.stderr


@pytest.mark.heavy
def test_tbprof_says_what_it_is_waiting_for(tmp_path):
    port = free_port()
    write_program(tmp_path, APP + SERVE)
    with launch("wall", "--drive=true", f"--server-port={port}", "--", PYTHON, "app.py", cwd=tmp_path) as live:
        live.expect(rf"after 10 s, still waiting for the server to listen on port {port} .* has opened \d+")
        assert live.stop().report().warns("tbprof sent it no requests")


@pytest.mark.heavy
def test_a_slow_launcher_is_waited_for_and_not_blamed(tmp_path):
    write_program(tmp_path, APP + "load_model()\n" + SERVE)
    os.mkfifo(tmp_path / "go")
    script = f"cat go; exec {shlex.quote(PYTHON)} app.py"
    (tmp_path / "paths.txt").write_text("/work\n")
    with launch("wall", "--replay=paths.txt", "--", "sh", "-c", script, cwd=tmp_path) as live:
        live.expect("still waiting for the command to start Python")
        (tmp_path / "go").write_text("")
        run = live.wait()
    assert "did not start" not in run.stderr
    assert_served_after_start_up(run)


FRAMEWORKS = {
    "tornado": """
import tornado.ioloop, tornado.web
class Work(tornado.web.RequestHandler):
    def get(self):
        self.write(work())
tornado.web.Application([("/work", Work)]).listen(int(sys.argv[1]), "127.0.0.1")
load_model()
tornado.ioloop.IOLoop.current().start()
""",
    "aiohttp": """
import prometheus_client, aiohttp.web as web
prometheus_client.start_http_server(0, "127.0.0.1")
async def handle(request):
    return web.Response(body=work())
async def start(_):
    load_model()
site = web.Application()
site.router.add_get("/work", handle)
site.on_startup.append(start)
web.run_app(site, host="127.0.0.1", port=int(sys.argv[1]), loop=LOOP)
""",
}
FRAMEWORKS["uvloop"] = FRAMEWORKS["aiohttp"].replace("LOOP", "__import__('uvloop').new_event_loop()")
FRAMEWORKS["aiohttp"] = FRAMEWORKS["aiohttp"].replace("LOOP", "None")


@pytest.mark.heavy
@pytest.mark.parametrize("name", FRAMEWORKS)
def test_start_up_ends_as_an_event_loop_begins_to_serve(name, tmp_path):
    write_program(tmp_path, APP + FRAMEWORKS[name])
    assert_served_after_start_up(replayed(tmp_path, "--", PYTHON, "app.py", free_port()))


@pytest.mark.heavy
def test_granian_listens_outside_python(tmp_path):
    write_program(tmp_path, APP + "load_model()")
    command = ["granian", "--interface=wsgi", "--host=127.0.0.1", f"--port={free_port()}", "app:app"]
    run = replayed(tmp_path, "--", *command)
    assert "replay: 1 of 1 requests" in run.stderr
    start_up = run.report("--activity=startup")
    assert (start_up.calls("load_model"), start_up.calls("work")) == (1, 0)


@pytest.mark.heavy
def test_compare_finds_granian(tmp_path):
    write_program(tmp_path, APP)
    port = free_port()
    command = ["granian", "--interface=wsgi", "--host=127.0.0.1", f"--port={port}", "app:app"]
    with runner.serving(Target(command, "app", cwd=str(tmp_path))) as server:
        assert (server.address.port, fetch(server.address.url)) == (port, (200, b"done"))


@pytest.mark.heavy
def test_uvicorns_reloader_serves_from_a_spawned_child(tmp_path):
    write_program(tmp_path, APP + "load_model()")
    command = ["uvicorn", "--reload", "--interface=wsgi", "--host=127.0.0.1", f"--port={free_port()}", "app:app"]
    assert_served_after_start_up(replayed(tmp_path, "--", *command))


def test_drive_runs_unprofiled_and_leaves_nothing_behind(tmp_path):
    driver = f"{shlex.join([PYTHON, '-c', FETCH])}; sleep 600 & echo left $!"
    run = profile_program("wall", tmp_path, APP + SERVE, "--drive", driver, "--repeat=2")
    report = run.report()
    assert (report.route_counts(), len(report["processes"]), report["warnings"]) == ({"GET /work": 2}, 1, [])
    left = [line.split()[1] for line in run.stdout.splitlines() if line.startswith("left ")]
    assert [is_running(pid) for pid in left] == [False, False]


def test_a_driver_that_fails_is_reported_and_the_profile_kept(tmp_path):
    driver = f"{shlex.join([PYTHON, '-c', FETCH])}; exit 3"
    run = profile_program("wall", tmp_path, APP + SERVE, "--drive", driver, check=False)
    assert run.returncode == 1
    assert "the --drive command exited with status 3." in run.stderr
    assert run.report().calls("work") == 1
    assert run.report().warns("exited with status 3")


def test_ctrl_c_ends_the_driver_too(tmp_path):
    write_program(tmp_path, APP + SERVE)
    with launch("wall", "--drive=echo driver $$; exec sleep 600", "--", PYTHON, "app.py", cwd=tmp_path) as live:
        driver = live.expect(r"^driver (\d+)")[1]
        assert live.stop().returncode == 0
    assert not is_running(driver)


@pytest.mark.parametrize(
    "options, message", [(["--drive=true", "--tour"], "cannot be combined"), (["--drive= "], "is empty")]
)
def test_drive_refuses_what_makes_no_sense(options, message, tmp_path):
    assert message in refusal("wall", *options, "--", "true", cwd=tmp_path)


GUNICORN = ["gunicorn", "--no-control-socket", "app:app"]
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells how an orphan ended")


@on_linux
def test_a_daemon_is_followed_until_ctrl_c(tmp_path):
    write_program(tmp_path, APP + "load_model()")
    port = free_port()
    with launch("wall", "--", *GUNICORN, "--daemon", f"--bind=127.0.0.1:{port}", cwd=tmp_path) as live:
        daemon = int(live.expect(r"left process (\d+) serving")[1])
        with contextlib.ExitStack() as stack:
            stack.callback(lambda: is_running(daemon) and os.kill(daemon, 15))
            assert fetch(f"http://127.0.0.1:{port}/work") == (200, b"done")
            run = live.stop()
            assert (run.returncode, is_running(daemon)) == (0, False)
    assert_served_after_start_up(run)
    assert run.report()["warnings"] == []


@on_linux
def test_a_daemon_that_hands_its_port_to_a_child_is_still_followed(tmp_path):
    source = """
server = make_server("127.0.0.1", int(sys.argv[1]), app)
if os.fork():
    os._exit(0)
os.setsid()
server.handle_request()
if os.fork():
    os._exit(0)
server.serve_forever()
"""
    write_program(tmp_path, APP + source)
    port = free_port()
    with launch("wall", "--", PYTHON, "app.py", str(port), cwd=tmp_path) as live:
        first = live.expect(r"left process (\d+) serving")[1]
        assert fetch(f"http://127.0.0.1:{port}/work") == (200, b"done")
        second = live.expect(rf"left process (?!{first} )(\d+) serving")[1]
        assert fetch(f"http://127.0.0.1:{port}/work") == (200, b"done")
        assert (live.stop().returncode, is_running(second)) == (0, False)


def test_compare_follows_a_daemon_and_stops_it(tmp_path):
    write_program(tmp_path, APP)
    command = [*GUNICORN, "--daemon", "--bind=127.0.0.1:0", f"--pid={tmp_path / 'pid'}"]
    with runner.serving(Target(command, "app", cwd=str(tmp_path))) as server:
        assert fetch(server.address.url) == (200, b"done")
        daemon = int((tmp_path / "pid").read_text())
    assert not is_running(daemon)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can change its user")
@pytest.mark.parametrize("mode", ["wall", pytest.param("both", marks=pytest.mark.heavy)])
def test_workers_of_another_user_are_recorded_in_a_private_folder(mode, tmp_path):
    tmp_path.chmod(0o700)
    # Preloaded, as the workers may not read this folder, nor perhaps Python's own.
    write_program(tmp_path, APP + "import encodings.idna, gunicorn.workers.sync")
    command = [*GUNICORN, "--user=nobody", "--preload", "--bind=127.0.0.1:0"]
    run = record(mode, "--drive", shlex.join([PYTHON, "-c", FETCH]), "--", *command, cwd=tmp_path)
    assert (run.report().calls("work"), run.report()["warnings"]) == (1, [])
    files = [run.recording, *run.recording.rglob("*")]
    assert {(file.stat().st_uid, file.stat().st_mode & 0o002) for file in files} == {(0, 0)}


@pytest.mark.heavy
@pytest.mark.parametrize("stays", ["", "import time; time.sleep(600)"], ids=["exits", "stays"])
def test_a_tour_of_the_tensorboard_that_a_notebook_starts(stays, logdir, tmp_path):
    cell = f"%load_ext tensorboard\n%tensorboard --logdir {logdir} --host 127.0.0.1 --port 0\n{stays}"
    write_program(tmp_path, cell, "cell.ipy")
    private = {"TMPDIR": str(tmp_path), "IPYTHONDIR": str(tmp_path)}
    report = record("wall", "--tour", "--", "ipython", "cell.ipy", cwd=tmp_path, env=private).report()
    assert report.route_counts()["GET /data/runs"] >= 1
    assert report.calls("TensorBoard.main") == 1


@pytest.mark.heavy
def test_gunicorn_gets_the_time_that_it_allows_itself_for_an_open_connection(tmp_path):
    write_program(tmp_path, APP)
    command = [*GUNICORN, "--threads=2", "--keep-alive=60", "--graceful-timeout=12", "--bind=127.0.0.1:0"]
    with (
        launch("wall", "--", *command, cwd=tmp_path) as live,
        contextlib.closing(http.client.HTTPConnection(live.url().removeprefix("http://"))) as browser,
    ):
        browser.request("GET", "/work")
        browser.getresponse().read()
        live.process.terminate()
        run = live.wait()
    assert (run.returncode, run.report().calls("work"), run.report()["warnings"]) == (0, 1, [])
