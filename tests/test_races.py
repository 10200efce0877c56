"""Finalizers and other threads can get in at almost any moment. These programs make the rare moments common."""

import subprocess

import pytest
from support import PYTHON, profile_program

pytestmark = [pytest.mark.every_python, pytest.mark.heavy]
# One mode for each engine: `cpu` runs the same code as `wall`.
counting = pytest.mark.parametrize("mode", ["wall", "both"])

# Freed memory is overwritten, so that using it crashes every time and not once in a while.
CHECKED_MEMORY = {"PYTHONMALLOC": "malloc_debug"}

# Each collection runs a finalizer that lets other threads in, and leaves garbage for the next collection.
LITTER = """
        import gc, sys, threading, time

        class Litter:
            def __init__(self):
                self.cycle = self

            def __del__(self):
                if littering:
                    Litter()
                time.sleep(0)

        littering = True
        gc.freeze()
        Litter()
        gc.set_threshold(1, 1, 1)
"""

CHURN = """
        def work():
            pass

        def accept():
            for _ in range(20):
                thread = threading.Thread(target=work)
                thread.start()
                thread.join()

        pool = [threading.Thread(target=accept) for _ in range(3)]
        for thread in pool:
            thread.start()
        for thread in pool:
            thread.join()
"""


def printed_by_others(run):
    return [line for line in run.stderr.splitlines() if not line.startswith("tbprof:")]


@counting
def test_collections_while_threads_start(mode, tmp_path):
    run = profile_program(mode, tmp_path, LITTER + CHURN + "        littering = False", env=CHECKED_MEMORY)
    assert (printed_by_others(run), run.report().calls("work")) == ([], 60)


@counting
def test_an_audit_hook_that_lets_other_threads_in(mode, tmp_path):
    source = """
        import select

        def audit(event, arguments):
            if event in ("sys.setprofile", "sys.settrace", "app.done"):
                print(event)
            select.select([], [], [], 0)

        sys.addaudithook(audit)
    """
    ending = """
        littering = False
        sys.audit("app.done")
        sys.settrace(None)
    """
    run = profile_program(mode, tmp_path, LITTER + source + CHURN + ending, env=CHECKED_MEMORY)
    assert (printed_by_others(run), run.report().calls("work")) == ([], 60)
    assert [line for line in run.stdout.splitlines() if line.startswith(("sys.", "app."))] == [
        "app.done",
        "sys.settrace",
    ]


def test_timing_lines_while_threads_start(tmp_path):
    source = """
        import sys, threading
        sys.setswitchinterval(1e-6)
    """
    run = profile_program("lines", tmp_path, source + CHURN.replace("20", "400"), "--function=__main__:work")
    assert (printed_by_others(run), [line["hits"] for line in run.report()["lines"] if line["hits"]]) == ([], [1200])


@counting
def test_collections_while_functions_are_seen_for_the_first_time(mode, tmp_path):
    source = """
        import math

        def spin():
            while littering:
                time.sleep(0)

        def visit(number):
            names = {}
            exec(compile("def step(self): pass", f"made{number}.py", "exec"), names)
            kept.append([[] for _ in range(number % 3)])
            names["step"](None)

        def visit_builtin(function, number):
            kept.append([[] for _ in range(number % 3)])
            function(0.5)

        kept = []
        thread = threading.Thread(target=spin)
        thread.start()
        for number in range(60):
            visit(number)
        for number, name in enumerate("acos asin atan ceil cos cosh erf exp fabs floor log sin sinh sqrt tan".split()):
            visit_builtin(getattr(math, name), number)
        littering = False
        thread.join()
    """
    run = profile_program(mode, tmp_path, LITTER + source)
    report = run.report("--callees=visit")
    (visit,) = report.functions_named("visit")
    assert [callee["ncalls"] for callee in visit["callees"] if callee["name"] == "step"] == [1] * 60
    assert printed_by_others(run) == []


@pytest.mark.parametrize("where", ["main", "thread", "greenlet"])
@counting
def test_a_lazy_proxy_is_left_alone_and_arguments_are_freed_on_time(mode, where, tmp_path):
    source = f"""
        import greenlet, threading

        class Lazy:
            @property
            def __class__(self):
                print("loaded")

            def work(self, argument):
                del argument
                print("worked")

        class Argument:
            def __del__(self):
                print("freed")

        def main():
            Lazy().work(Argument())

        def thread():
            worker = threading.Thread(target=main)
            worker.start()
            worker.join()

        dict(main=main, thread=thread, greenlet=greenlet.greenlet(main).switch)["{where}"]()
    """
    run = profile_program(mode, tmp_path, source)
    plain = subprocess.run([PYTHON, "app.py"], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert run.stdout.splitlines()[:2] == plain.stdout.splitlines()
    assert "loaded" not in run.stdout
    assert run.report().calls("Lazy.work") == 1


@counting
def test_ctrl_c_as_a_builtin_is_seen_for_the_first_time(mode, tmp_path):
    source = """
        import ctypes, functools

        ctypes.pythonapi.PyErr_SetInterrupt.restype = None

        class Key:
            # All C, so that Python gets no chance to handle the signal before the next call begins.
            pressed = property(functools.partial(next, iter(ctypes.pythonapi.PyErr_SetInterrupt, "never")))

        def work(key):
            bytearray().strip(key.pressed)
            while True:
                pass

        try:
            work(Key())
        except KeyboardInterrupt:
            print("interrupted")
    """
    run = profile_program(mode, tmp_path, source)
    report = run.report()
    assert (run.stdout.splitlines()[0], printed_by_others(run)) == ("interrupted", [])
    assert (report.calls("work"), report.calls("<method 'strip' of 'bytearray' objects>")) == (1, 1)


@counting
def test_the_collector_stays_as_the_program_set_it(mode, tmp_path):
    source = """
        import gc, threading

        for switch in gc.disable, gc.enable:
            switch()
            thread = threading.Thread(target=lambda: print(gc.isenabled()))
            thread.start()
            thread.join()
    """
    assert profile_program(mode, tmp_path, source).stdout.splitlines()[:2] == ["False", "True"]
