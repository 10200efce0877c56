"""`tbprof lines`."""

import json
import os
import re
import signal

import pytest
from support import PYTHON, eventually, launch, profile_program, record, refusal, tbprof, write_program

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


def hits(run):
    """By the text of the line, so that the tests need no line numbers."""
    counted = {}
    for row in run.report()["lines"]:
        text = (run.folder / row["file"]).read_text().split("\n")[row["line"] - 1].strip()
        counted[text] = counted.get(text, 0) + row["hits"]
    return counted


def picking(*names):
    return [f"--function={name}" for name in names]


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
    ("pick", "command"),
    [("app", ["app.py"]), ("__main__:work", ["app.py"]), ("app.py:work", ["app.py"]), ("app:work", ["-m", "app"])],
)
def test_the_main_module_and_a_spawned_worker(tmp_path, pick, command):
    source = """
        import multiprocessing
        def work():
            return 1
        if __name__ == "__main__":
            work()
            worker = multiprocessing.get_context("spawn").Process(target=work)
            worker.start()
            worker.join()
    """
    write_program(tmp_path, source)
    assert hits(record("lines", *picking(pick), "--", PYTHON, *command, cwd=tmp_path)) == {"return 1": 2}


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
            time.sleep(0.3)
        def cold():
            return 1
        hot(), cold()
    """
    write_program(tmp_path, source)
    assert "No function was picked" in refusal("lines", "--", PYTHON, "app.py", cwd=tmp_path)
    profile_program("wall", tmp_path, source)
    for _ in range(2):
        assert hits(profile_program("lines", tmp_path, source)) == {"time.sleep(0.3)": 1}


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
    assert report.warns("line 4 of forever was still running")


def test_a_module_imported_before_the_agent(tmp_path):
    run = profile_program("lines", tmp_path, "import os\nos.getenv('A'), os.getenv('B')", "--function=os:getenv")
    assert [row["hits"] for row in run.report()["lines"]] == [2]
    assert "return environ.get(key, default)" in run.stdout


def test_a_wrong_name_is_told_at_once_and_a_kill_keeps_the_checkpoint(project):
    write_program(project, "import model, signal\nmodel.twin()\nsignal.pause()")
    with launch("lines", *picking("model:Model.predikt", "model:twin"), "--", PYTHON, "app.py", cwd=project) as live:
        live.expect(r"model has no Python function Model.predikt. Closest matches: Model.predict\b")
        eventually(lambda: json.loads(tbprof("report", "--json", cwd=project).stdout)["lines"])
        os.kill(tbprof_child(project), signal.SIGKILL)
        run = live.wait()
    assert hits(run) == {'return "twin"': 1}


def tbprof_child(folder):
    (process,) = json.loads(tbprof("report", "--json", cwd=folder).stdout)["processes"]
    return process["pid"]


@pytest.mark.parametrize(
    ("pick", "message"),
    [
        ("modle:twin", "module modle was never imported. Closest matches among those that were: model"),
        ("model:predict", "Closest matches: Model.predict"),
        ("model.twin", "put a colon after its module"),
        ("model:", "is not MODULE or MODULE:QUALNAME"),
        ("no/such.py:f", "there is no file no/such.py"),
    ],
)
def test_picks_that_come_to_nothing(project, pick, message):
    assert message in refusal("lines", *picking(pick), "--", PYTHON, "-c", "import model", cwd=project)


def test_points_at_tensorboards_known_hot_line(tmp_path, logdir):
    module = "tensorboard.backend.event_processing.data_provider"
    run = record(
        "lines", "--tour", "--load_fast=false", "--port=0", f"--logdir={logdir}", *picking(module), cwd=tmp_path
    )
    assert re.search(r"\(_convert_scalar_event\) +value=tensor_util.make_ndarray", run.stdout)
    assert re.search(r"> +value=tensor_util.make_ndarray", (tmp_path / "profile-lines.txt").read_text())
    assert run.report()["routes"]


def test_a_recursive_function_gets_no_total(tmp_path):
    source = """
        class Tree:
            def walk(self, depth):
                return [self.walk(depth - 1) for _ in range(depth)]
            def count(self):
                return count(2) + "".count("a")
        def count(depth):
            return depth and count(depth - 1)
        def shallow(again):
            if again:
                shallow(False)
        Tree().walk(2), Tree().count(), shallow(False)
    """
    run = profile_program("lines", tmp_path, source, "--function=__main__")
    headings = dict(re.findall(r"^app\.py:\d+\(([\w.]+)\) \((\w+)", run.stdout, re.MULTILINE))
    marked = {name: remark == "recursive" for name, remark in headings.items()}
    assert marked == {"Tree.walk": True, "Tree.count": False, "count": True, "shallow": False}
