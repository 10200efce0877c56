"""`tbprof lines`."""

import os
import re
import signal

import pytest
from listings import by_text, hits, picking
from support import PYTHON, Run, eventually, launch, profile_program, record, refusal, tbprof, write_program

MODEL = """
    import asyncio, functools
    from decorators import build_once, opaque

    class Base:
        def inherited(self):
            return "inherited"

    class Model(Base):
        @build_once
        def predict(self):
            return "predicted"

        @property
        def size(self):
            return "size"

        @opaque
        def hidden(self):
            return "hidden"

        def unused(self):
            return "unused"

    def outer():
        def inner(n):
            return n + 1
        return [inner(n) for n in range(4)]

    async def fetch():
        await asyncio.sleep(0)
        return "fetched"

    def twin():
        return "twin"
"""
DECORATORS = """
    import functools

    def build_once(function):
        built = []
        @functools.wraps(function)
        def wrapper(self):
            if not built:
                built.append(function(self))
            elif self is None:
                raise ValueError
            else:
                str("replayed")
            return built[0]
        return wrapper

    def opaque(function):
        def hide(self):
            return function(self)  # opaque
        return hide
"""


@pytest.fixture
def project(tmp_path):
    write_program(tmp_path, MODEL, "model.py")
    write_program(tmp_path, DECORATORS, "decorators.py")
    return tmp_path


def test_what_usually_gives_an_empty_listing(project):
    source = """
        import asyncio, subprocess, sys, threading
        from absl import app
        import model

        def main(argv):
            subject = model.Model()
            for _ in range(5):
                thread = threading.Thread(target=subject.predict)
                thread.start()
                thread.join()
            subject.size, subject.size, subject.inherited(), subject.hidden(), model.twin()
            asyncio.run(model.fetch())
            subprocess.run([sys.executable, "-c", "import model; model.outer()"], check=True)
        app.run(main)
    """
    names = ["Model.predict", "Model.size", "Model.inherited", "Model.hidden", "Model.unused", "outer.inner", "fetch"]
    run = profile_program("lines", project, source, *picking(*(f"model:{name}" for name in names)))
    assert hits(run) == {
        'return "predicted"': 1,
        "if not built:": 5,
        "built.append(function(self))": 1,
        "elif self is None:": 4,
        "raise ValueError": 0,
        'str("replayed")': 4,
        "return built[0]": 5,
        'return "size"': 2,
        'return "inherited"': 1,
        'return "hidden"': 1,
        "return function(self)  # opaque": 1,
        'return "unused"': 0,
        "return n + 1": 4,
        "await asyncio.sleep(0)": 1,
        'return "fetched"': 1,
    }
    assert "build_once.<locals>.wrapper" in {row["function"] for row in run.report()["lines"]}
    listing = (project / "profile-lines.txt").read_text()
    assert re.search(r" 0 +! +raise ValueError  # never ran", listing)
    assert "(Model.unused): never called" in listing
    assert run.report().warns("never called: Model.unused")

    (project / "model.py").write_text("edited = True\n")
    tbprof("report", "--write", cwd=project)
    assert (project / "profile-lines.txt").read_text() == listing


@pytest.mark.parametrize(
    ("picks", "command"),
    [(["app"], ["app.py"]), (["__main__:work", "app.py:more"], ["app.py"]), (["app:work", "app:more"], ["-m", "app"])],
)
def test_the_main_module_and_a_spawned_worker(tmp_path, picks, command):
    source = """
        import multiprocessing
        def work():
            return more()
        def more():
            return 1
        if __name__ == "__main__":
            work()
            worker = multiprocessing.get_context("spawn").Process(target=work)
            worker.start()
            worker.join()
    """
    write_program(tmp_path, source)
    run = record("lines", *picking(*picks), "--", PYTHON, *command, cwd=tmp_path)
    assert hits(run) == {"return more()": 2, "return 1": 2}


def test_bare_profile_anywhere_among_decorators(project):
    source = """
        import functools, sys
        from decorators import build_once

        class Thing:
            @profile
            @property
            def above(self):
                return "\x1b[2J"

            @build_once
            @profile
            def below(self):
                return 2

        @profile
        @functools.lru_cache
        def cached():
            return 3

        thing = Thing()
        thing.above, thing.below(), thing.below(), cached(), cached()
        print([name for name in sys.modules if "line_profiler" in name or name in ("ctypes", "typing_extensions")])
    """
    run = profile_program("lines", project, source)
    expected = {'return "\x1b[2J"': 1, "return 2": 1, "return 3": 1, "if not built:": 2}
    assert hits(run).items() >= expected.items()
    assert run.stdout.startswith("[]\n") and "\x1b" not in run.stdout
    assert not run.report()["warnings"]


def test_the_program_can_use_line_profiler_and_cprofile_itself(tmp_path):
    source = """
        import cProfile
        from line_profiler import profile
        @profile
        def work():
            return 1
        cProfile.Profile().runcall(work)
    """
    assert hits(profile_program("lines", tmp_path, source)) == {"return 1": 1}


def test_with_nothing_picked_it_takes_the_last_recordings_hottest(tmp_path):
    source = """
        import json, time
        def hot():
            time.sleep(0.1)
        def cold():
            return 1
        hot(), cold()
    """
    write_program(tmp_path, source)
    assert "No function was picked" in refusal("lines", "--", PYTHON, "app.py", cwd=tmp_path)
    profile_program("wall", tmp_path, source)
    for _ in range(2):
        assert hits(profile_program("lines", tmp_path, source)) == {"time.sleep(0.1)": 1}


def test_a_fork_counts_nothing_twice_and_last_lines_count(tmp_path):
    source = """
        import os, threading, time
        def forever(started):
            started.set(); threading.Event().wait()
        def main():
            before = 1
            child = os.fork()
            both = 2
            if child:
                os.wait()
                started = threading.Event()
                threading.Thread(target=forever, args=[started]).start()
                started.wait()
            time.sleep(0.05); os._exit(0)
        main()
    """
    run = profile_program("lines", tmp_path, source, "--function=app")
    expected = {"before = 1": 1, "child = os.fork()": 1, "both = 2": 2, "time.sleep(0.05); os._exit(0)": 2}
    assert hits(run).items() >= {**expected, "started.set(); threading.Event().wait()": 1}.items()
    report = run.report()
    last = max(report["lines"], key=lambda row: row["line"])
    assert 0.1 <= last["time"] <= 2 * report["elapsed"]
    assert by_text(run, "time")["started.set(); threading.Event().wait()"] >= 0.05  # it is still running


def test_a_module_imported_before_the_agent(tmp_path):
    run = profile_program("lines", tmp_path, "import os\nos.getenv('A'), os.getenv('B')", "--function=os:getenv")
    assert [row["hits"] for row in run.report()["lines"]] == [2]
    assert "return environ.get(key, default)" in run.stdout


def test_a_wrong_name_is_told_at_once_and_a_kill_keeps_the_checkpoint(project):
    write_program(project, "import model, signal\nmodel.twin()\nsignal.pause()")
    with launch("lines", *picking("model:Model.predikt", "model:twin"), "--", PYTHON, "app.py", cwd=project) as live:
        live.expect(r"model has no Python function Model.predikt. Closest matches: Model.predict\b")
        so_far = Run(project, 0, "", "")
        eventually(lambda: any(b'"listing"' in path.read_bytes() for path in so_far.recording.glob("[0-9]*.jsonl")))
        assert so_far.report()["lines"]
        (process,) = so_far.report()["processes"]
        os.kill(process["pid"], signal.SIGKILL)
        run = live.wait()
    assert hits(run) == {'return "twin"': 1}


@pytest.mark.parametrize(
    "messages",
    [
        {
            "modle:twin": "module modle was never imported. Closest matches among those that were: model",
            "model.twin": "put a colon after its module",
        },
        {"model:predict": "Closest matches: Model.predict"},
        {"model:": "is not MODULE or MODULE:QUALNAME"},
        {"no/such.py:f": "there is no file no/such.py"},
    ],
)
def test_picks_that_come_to_nothing(project, messages):
    said = refusal("lines", *picking(*messages), "--", PYTHON, "-c", "import model", cwd=project)
    assert [message for message in messages.values() if message not in said] == []


@pytest.mark.heavy
def test_points_at_tensorboards_known_hot_line(tmp_path, logdir):
    module = "tensorboard.backend.event_processing.data_provider"
    run = record(
        "lines", "--tour", "--load_fast=false", "--port=0", f"--logdir={logdir}", *picking(module), cwd=tmp_path
    )
    assert re.search(r"\(_convert_scalar_event\) +value=tensor_util.make_ndarray", run.stdout)
    assert re.search(r"> +value=tensor_util.make_ndarray", (tmp_path / "profile-lines.txt").read_text())
    assert run.report()["routes"]


@pytest.mark.every_python
def test_a_script_that_is_compiled_for_each_run_and_edited(tmp_path):
    script = """
        def slow(held):
            def inner():
                yield held
            return next(inner())
        slow(Token())
    """
    write_program(tmp_path, script, "pages/board.py")
    source = """
        import gc, pathlib, time, weakref
        time.monotonic_ns = time.perf_counter_ns = time.clock_gettime_ns = lambda *clock: 0
        class Token:
            def __init__(self):
                dropped.append(weakref.ref(self))
        dropped, path = [], pathlib.Path("pages/board.py")
        def run():
            code, names = compile(path.read_text(), str(path), "exec"), {"Token": Token}
            exec(code, names)
            own = names["slow"].__code__
            dropped.extend(weakref.ref(one) for one in (code, own, *own.co_consts) if type(one) is type(code))
        run(), run(), run()
        path.write_text(path.read_text().replace("next(inner())", "list(inner())"))
        run()
        gc.collect()
        print("alive:", [reference() for reference in dropped if reference()])
    """
    run = profile_program("lines", tmp_path, source, "--function=board:slow")
    assert run.stdout.startswith("alive: []\n")
    rows = {(row["function"], row["line"]): row for row in run.report()["lines"]}
    assert {place: row["hits"] for place, row in rows.items()} == {
        ("slow", 3): 3,
        ("slow", 5): 3,
        ("slow [version 2]", 3): 1,
        ("slow [version 2]", 5): 1,
        ("slow.<locals>.inner", 4): 4,
    }
    assert all(0 < row["time"] < run.report()["elapsed"] for row in rows.values())


EVERY_KIND = """
    import asyncio, time

    def nap():
        time.sleep(0.01)

    class Shop:
        class Till:
            @staticmethod
            def count():
                nap()

        def price(self):
            def rounded():
                nap()
            return rounded

    def wire():
        return lambda: nap(), lambda: (nap(), nap())

    async def fetch():
        return [nap() for _ in range(2)]

    def rows():
        return (nap() for _ in range(3))

    alone = lambda: nap()
    for work in (Shop.Till.count, Shop().price(), *wire(), alone):
        work()
    asyncio.run(fetch())
    list(rows())
    time.sleep(0.05)
"""


@pytest.mark.every_python
def test_any_function_can_be_picked_as_a_profile_names_it(tmp_path):
    rows = profile_program("both", tmp_path, EVERY_KIND).report()["functions"]
    names = {row["name"] for row in rows if row["file"] == "app.py"} - {"Shop", "Shop.Till"}
    assert names >= {"<module>", "<lambda>", "wire.<locals>.<lambda>#2", "rows.<locals>.<genexpr>", "Shop.Till.count"}
    run = profile_program("lines", tmp_path, EVERY_KIND, *picking(*(f"app.py:{name}" for name in names)))
    listed = {(row["function"], row["line"]): row for row in run.report()["lines"]}
    assert {name for name, _ in listed} == {name.partition("#")[0] for name in names}
    assert not run.report()["warnings"]
    for place, count, naps in [
        (("wire.<locals>.<lambda>", 19), 2, 3),
        (("<lambda>", 27), 1, 1),
        (("<module>", 2), 1, 0),
        (("<module>", 29), 5, 6),
        (("<module>", 32), 1, 5),
    ]:
        assert (place, listed[place]["hits"]) == (place, count)
        assert listed[place]["time"] >= naps * 0.01


@pytest.mark.heavy
def test_a_streamlit_script_is_timed_at_its_top_level_on_each_rerun(tmp_path):
    script = """
        import time
        import streamlit as st
        def load():
            time.sleep(0.05)  # loading
        load()
        "magic"
        time.sleep(0.1)  # at the top level
    """
    write_program(tmp_path, script, "board.py")
    source = """
        from streamlit.testing.v1 import AppTest
        board = AppTest.from_file("board.py", default_timeout=100)
        print([board.run().markdown[0].value for _ in range(3)])
    """
    run = profile_program("lines", tmp_path, source, "--function=board.py")
    assert run.stdout.startswith("['magic', 'magic', 'magic']")
    lines = ("time.sleep(0.05)  # loading", "load()", "time.sleep(0.1)  # at the top level")
    assert [hits(run)[line] for line in lines] == [3, 3, 3]
    assert by_text(run, "time")[lines[-1]] >= 0.3
