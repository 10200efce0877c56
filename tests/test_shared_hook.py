"""The program's own profilers work beside the tracer, though before Python 3.12 a thread has only one profile hook."""

import subprocess
import sys

import pytest
from support import PYTHON, profile_program

pytestmark = pytest.mark.every_python

RIVALS = """
    import cProfile, pstats, sys, threading, time
    def before(): pass
    def during(): pass
    def after(): pass
    def fail(*event): raise ValueError
    def worker():
        before()
        with cProfile.Profile() as own:
            during()
        after()
        print([figures[0] for (_, _, name), figures in pstats.Stats(own).stats.items() if name == "during"])
        events = []
        sys.setprofile(lambda frame, event, argument: events.append((event, frame.f_code.co_name)))
        during()
        sys.setprofile(None)
        after()
        # Beside any tool on sys.monitoring, Python also tells a new hook of the return of sys.setprofile.
        print(events[-3:] if hasattr(sys, "monitoring") else events, sys.getprofile())
        try:
            sys.setprofile(fail)
            len("")
        except ValueError:
            after()
        done.set()
        time.sleep(60)
    done = threading.Event()
    threading.Thread(target=worker, daemon=True).start()
    done.wait()
"""


def test_both_profilers_see_every_call(tmp_path):
    run = profile_program("wall", tmp_path, RIVALS)
    report = run.report()
    assert [report.calls(name) for name in ("before", "during", "after")] == [1, 2, 3]
    assert report["warnings"] == []
    assert run.stdout.startswith(subprocess.check_output([PYTHON, "app.py"], cwd=tmp_path, text=True))


@pytest.mark.skipif(sys.version_info >= (3, 12), reason="sys.monitoring has room for both")
def test_a_hook_that_c_code_took_is_told_of_and_taken_back(tmp_path):
    source = """
        import ctypes, sys, threading, time
        def leaf(): pass
        def worker():
            ctypes.pythonapi.PyEval_SetProfile(None, None)
            while sys._tbprof.running_session().engine._hooks.thread_lost_hook():
                time.sleep(0.01)
            leaf()
            done.set()
            time.sleep(60)
        done = threading.Event()
        threading.Thread(target=worker, daemon=True).start()
        done.wait()
    """
    report = profile_program("both", tmp_path, source).report()
    assert (report.calls("leaf"), report.warns("Another profiler took the profile hook")) == (1, True)


def test_a_thread_that_ends_while_the_profile_is_saved_has_not_lost_its_hook(tmp_path):
    source = """
        import sys, threading
        engine, ending = sys._tbprof.running_session().engine, threading.Event()
        worker = threading.Thread(target=ending.wait, daemon=True)
        worker.start()
        def stop(original=engine.stop):
            original()
            ending.set()
            worker.join()
        engine.stop = stop
    """
    assert not profile_program("both", tmp_path, source).report().warns("Another profiler")
