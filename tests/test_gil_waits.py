"""A long hold on the GIL is measured in full by each thread that it stops."""

import pytest
from support import profile_program

# The hold outlasts a checkpoint's interval, so tbprof's own thread queues for the GIL beside the others.
LONG_HOLD = """
    import ctypes, threading, time
    from tbprof.middleware import WSGIMiddleware

    arrived, held = threading.Semaphore(0), []

    def tiny():
        pass

    def app(environ, start_response):
        arrived.release()
        while not held:
            if environ["PATH_INFO"] == "/sleeps":
                time.sleep(0.01)
            else:
                tiny()
        start_response("200 OK", [])
        return []

    def ask(path):
        body = WSGIMiddleware(app)({"REQUEST_METHOD": "GET", "PATH_INFO": path}, lambda *answer: None)
        list(body)
        body.close()

    threads = [threading.Thread(target=ask, args=(path,)) for path in ["/sleeps"] * 8 + ["/computes"]]
    for thread in threads:
        thread.start()
        arrived.acquire()
    ctypes.PyDLL(None).usleep(2_300_000)
    held.append(True)
    for thread in threads:
        thread.join()
"""


# A save compares sys.path with what it last wrote, which gives a test a way onto tbprof's thread.
COLLECTION_IN_A_SAVE = """
    import ctypes, gc, sys
    from tbprof.middleware import WSGIMiddleware

    class SlowToFree:
        def __del__(self):
            ctypes.PyDLL(None).usleep(400_000)

    class Path(list):
        def __ne__(self, other):
            if not collected:
                garbage = SlowToFree()
                garbage.cycle = garbage
                del garbage
                gc.collect()
                collected.append(True)
            return False

    def app(environ, start_response):
        sys.path = Path(sys.path)
        while not collected:
            pass
        return []

    collected = []
    gc.disable()
    WSGIMiddleware(app)({"PATH_INFO": "/"}, None)
"""


@pytest.mark.every_python
@pytest.mark.parametrize("mode", ["wall", "sample"])
def test_a_full_collection_is_the_programs_pause_though_tbprofs_thread_sets_it_off(mode, tmp_path):
    (row,) = profile_program(mode, tmp_path, COLLECTION_IN_A_SAVE).report()["routes"]
    assert row["gil"] >= 0.2


@pytest.mark.every_python
@pytest.mark.parametrize("mode", ["both", pytest.param("wall", marks=pytest.mark.heavy)])
def test_a_long_hold_is_neither_taken_for_a_sleep_nor_shortened(mode, tmp_path):
    run = profile_program(mode, tmp_path, LONG_HOLD)
    waits = {row["route"]: row["gil"] / row["count"] for row in run.report()["routes"]}
    assert waits.keys() == {"/sleeps", "/computes"}
    # Not by a stopwatch in the holder, which would run on while the holder queues for the GIL afterwards.
    assert min(waits.values()) >= 0.92 * 2.3
