"""Sessions that start and stop inside a program that tbprof did not launch."""

import json
import subprocess
import textwrap

import pytest
from support import PYTHON

from tbprof.recording.load import load

PROGRAM = """
    import concurrent.futures.thread, gc, json, os, queue, sqlite3, sys, threading, time, _thread
    from pathlib import Path
    from tbprof import runner
    from tbprof.agent.boot import late
    from tbprof.modes.mode import tracer_mode
    from tbprof.targets.choose import TargetOptions
    from tbprof.targets.target import Target

    def leaf(): pass
    def on_a_thread(function, *args):
        with concurrent.futures.ThreadPoolExecutor(1) as pool:
            return pool.submit(function, *args).result()
    def begin():
        mode = tracer_mode(builtins=True, max_stacks=1000, raw=False)
        folder, _ = runner.begin_recording(runner.RunOptions(TargetOptions(), Path()), mode, Target([], "app"))
        settings = {"engine": "tracer", "recording": str(folder), "children": False, "labels": True, **mode.settings}
        return str(folder), late.agent().start(settings)
    def what_tbprof_touches():
        places = (queue.Queue, threading.Semaphore, threading, _thread, concurrent.futures.thread._WorkItem,
                  sys.modules["_frozen_importlib"])
        members = [{name: id(value) for name, value in vars(place).items() if callable(value)} for place in places]
        return members, gc.callbacks[:], sys.getprofile()
    def serve():
        while times := jobs.get():
            for _ in range(times):
                leaf()
                database.execute("select 1")
            done.put(None)

    jobs, done = queue.SimpleQueue(), queue.SimpleQueue()
    database = sqlite3.connect(":memory:", check_same_thread=False)
    threading.Thread(target=serve, daemon=True).start()
    before, result = what_tbprof_touches(), {"folders": [], "restored": [], "patched": []}
    for times in (1, 2, 3):
        folder, session = on_a_thread(begin) if times % 2 else begin()
        result["patched"].append(what_tbprof_touches() != before)
        jobs.put(times), done.get()
        try:
            late.agent().start(session.settings)
        except ImportError as error:
            result["refusal"] = str(error)
        session.stop() if times % 2 else on_a_thread(session.stop)
        session.stop()
        jobs.put(100), done.get()
        result["folders"].append(folder)
        result["restored"].append(what_tbprof_touches() == before)
    while len(sys._current_frames()) > 2:  # the heartbeats end
        time.sleep(0.01)
    print(json.dumps(result))
"""


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sessions")
    (folder / "app.py").write_text(textwrap.dedent(PROGRAM))
    printed = json.loads(subprocess.check_output([PYTHON, "app.py"], cwd=folder, timeout=60))
    return {**printed, "profiles": [load(folder / name) for name in printed["folders"]]}


def test_each_session_has_its_own_calls_and_statements_from_a_thread_that_was_running(result):
    for times, profile in enumerate(result["profiles"], 1):
        leaves = [(call.label.thread, call.cost.calls) for call in profile.calls if call.function.name == "leaf"]
        assert leaves == [("serve", times)]
        assert sum(query.times for query in profile.queries) == times
        assert [process.complete for process in profile.processes] == [True]


def test_between_sessions_the_patches_are_out(result):
    assert (result["patched"], result["restored"]) == ([True] * 3, [True] * 3)


ASKED_TOO_SOON = """
    import sys, threading, wsgiref.handlers, wsgiref.simple_server
    from tbprof.agent.boot import late
    from tbprof.modes import mode

    def ask():
        with wsgiref.simple_server.make_server("127.0.0.1", 0, wsgiref.simple_server.demo_app) as server:
            with __import__("socket").create_connection(server.server_address) as client:
                client.sendall(b"GET / HTTP/1.0\\r\\n\\r\\n")
                server.handle_request()
                print(client.makefile().readline().strip())

    # This step comes when the hooks are in, and the engine has not started.
    queue_watch = late.agent().sessions.queue_watch
    def start(original=queue_watch.start):
        original()
        (thread := threading.Thread(target=ask)).start()
        thread.join()
    queue_watch.start = start
    chosen = mode.sample_mode() if sys.argv[1] == "sample" else mode.tracer_mode(builtins=True, max_stacks=9, raw=False)
    late.agent().start({"recording": "", "children": False, "labels": True, **chosen.agent_settings}).stop()
"""


@pytest.mark.parametrize("mode", ["sample", "both"])
def test_a_request_that_comes_while_a_session_starts_is_answered(mode, tmp_path):
    (tmp_path / "app.py").write_text(textwrap.dedent(ASKED_TOO_SOON))
    assert subprocess.check_output([PYTHON, "app.py", mode], cwd=tmp_path, text=True, timeout=60) == "HTTP/1.0 200 OK\n"


def test_a_second_session_is_refused_while_one_runs(result):
    assert result["refusal"] == "tbprof is recording this process already."
