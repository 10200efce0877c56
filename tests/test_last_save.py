"""Nothing that happens during the last save cuts it short, or makes it inconsistent."""

import os

import pytest
from support import profile_program
from test_endings import SERVE, WORK, assert_whole, pid_of, serving

from tbprof.recording import handshake

pytestmark = pytest.mark.every_python


# A save compares sys.path with what it last wrote, which gives a test a way into the middle of one.
IN_MID_SAVE = """
def in_mid_save(*actions):
    actions = list(actions)
    class Path(list):
        def __ne__(self, other):
            frame = sys._getframe()
            while frame and frame.f_code.co_name != "finish":
                frame = frame.f_back
            if frame and actions:
                actions.pop()()
            return False
    sys.path = Path(sys.path)
"""
SLOW_SAVE = IN_MID_SAVE + "in_mid_save(lambda: (print('saving', flush=True), open('go').read()))\n"


def test_a_slow_save_is_waited_for_past_the_grace_period(tmp_path):
    os.mkfifo(tmp_path / "go")
    with serving("wall", tmp_path, SLOW_SAVE + SERVE, "--grace=0.1") as live:
        server = pid_of(live)
        live.process.terminate()
        live.expect(f"waiting for process {server} to save")
        (tmp_path / "go").write_text("")
        run = live.wait()
    assert_whole(run)


@pytest.mark.heavy
@pytest.mark.parametrize("kill", ["os.kill", "os.killpg"])
def test_a_parent_does_not_kill_a_child_in_mid_save(kill, tmp_path):
    source = f"""
if sys.argv[1:]:
    in_mid_save(lambda: (print(flush=True), time.sleep({handshake.ANSWER_SECONDS + 1})))
    sys.exit()
child = subprocess.Popen([sys.executable, "app.py", "child"], stdout=subprocess.PIPE, start_new_session=True)
child.stdout.readline()
{kill}(child.pid, signal.SIGKILL)
child.wait()
"""
    assert_whole(profile_program("wall", tmp_path, WORK + IN_MID_SAVE + source), calls=14)


def test_a_parent_does_not_wait_for_a_child_that_died_in_mid_save(tmp_path):
    source = """
if not (child := os.fork()):
    in_mid_save(lambda: os.kill(os.getpid(), signal.SIGKILL))
    sys.exit()
os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)
os.kill(child, signal.SIGKILL)
print("status", os.wait()[1])
"""
    if not hasattr(os, "waitid"):
        pytest.skip("needs waitid")
    assert "status 9\n" in profile_program("wall", tmp_path, WORK + IN_MID_SAVE + source).stdout


def test_a_request_served_in_mid_save_is_left_out_with_its_calls(tmp_path):
    source = """
from tbprof.middleware import WSGIMiddleware
def app(environ, start_response):
    work()
    start_response("200 OK", [])
    return []
def serve():
    body = WSGIMiddleware(app)({"REQUEST_METHOD": "GET", "PATH_INFO": "/"}, lambda *_: None)
    list(body), getattr(body, "close", list)()
    print("served")
serve()
in_mid_save(serve)
"""
    run = profile_program("wall", tmp_path, WORK + IN_MID_SAVE + source)
    assert run.stdout.startswith("served\nserved\n")
    assert assert_whole(run, calls=8).route_counts() == {"GET /": 1}


def test_a_handler_that_exits_cannot_abort_a_save(tmp_path):
    # As a gunicorn worker's does, when its master passes on the Ctrl-C that it is already stopping for.
    source = """
signal.signal(signal.SIGQUIT, lambda *_: sys.exit(0))
in_mid_save(lambda: (print("signalled"), signal.raise_signal(signal.SIGQUIT)))
"""
    run = profile_program("wall", tmp_path, WORK + IN_MID_SAVE + source)
    assert "signalled" in run.stdout
    assert_whole(run)
