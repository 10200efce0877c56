"""One contract for every integration, on the real library: the program's answers stay the same, each piece of work is
one unit with the right name, and if what the integration patches has moved, there is one warning and no crash.

The integration NAME has its program in contracts/NAME_app.py, which imports its library only when it runs, and states:

UNITS    each route, and how many units it has. Routes that match the regular expression IGNORED, if any, do not count
WORK     each route, and how often it calls the program's function `work`
MOVED    a package, and a regular expression for a name in its source that the integration needs
visit    optional: given the server's URL, uses it and returns the answers. Without, they are what the program prints
COMMAND  optional: how to run it, with {file} and {port}. Otherwise `python FILE PORT`
ENV      optional: variables for it
check    optional: given the Run, asserts whatever else is particular to the library
MODES    optional: the modes to run it in. Otherwise wall
QUICK    optional: true if it belongs in the quick suite
OPTIONAL optional: a module that no extra installs, without which it is skipped

Dashboards and databases keep their programs in folders of their own, and their tests run them with the functions here.
"""

import contextlib
import importlib.util
import os
import re
import signal
import socket
import subprocess
import sys

import pytest
from support import CASES, PYTHON, ROOT, eventually, free_port, launch, record, write_program

from tbprof.agent.integrations.registry import INTEGRATIONS

CONTRACTS = ROOT / "tests" / "contracts"
sys.path += [str(CONTRACTS), str(CASES)]
APPS = {path.stem[:-4]: importlib.import_module(path.stem) for path in sorted(CONTRACTS.glob("*_app.py"))}


def cases(most_modes):
    for name, app in APPS.items():
        for index, mode in enumerate(getattr(app, "MODES", ["wall"])[:most_modes]):
            quick = hasattr(app, "QUICK") and index == 0
            marks = [] if quick else [pytest.mark.heavy]
            if hasattr(app, "OPTIONAL") and not importlib.util.find_spec(app.OPTIONAL):
                marks.append(pytest.mark.skip(f"needs {app.OPTIONAL}"))
            yield pytest.param(app, mode, id=f"{name}-{mode}", marks=marks)


# The next release of a library, in which one name has changed throughout.
MOVER = """
    import re
    from importlib.machinery import SourceFileLoader

    package, pattern = {moved!r}
    get_code = SourceFileLoader.get_code

    def moved(self, name):
        if f"{{name}}.".startswith(f"{{package}}."):
            source, changes = re.subn(rf"\\b(?:{{pattern}})\\b", r"\\g<0>_moved", self.get_source(name))
            if changes:
                return compile(source, self.path, "exec", dont_inherit=True)
        return get_code(self, name)

    SourceFileLoader.get_code = moved
"""


def command_for(app, port):
    return [word.format(file=app.__file__, port=port) for word in getattr(app, "COMMAND", [PYTHON, "{file}", "{port}"])]


def environment(app, *folders):
    return {"PYTHONPATH": os.pathsep.join(map(str, (*folders, CONTRACTS, CASES))), **getattr(app, "ENV", {})}


def visit(app, process, port):
    def listening():
        assert process.poll() is None, "the server has gone"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    eventually(listening)
    return app.visit(f"http://127.0.0.1:{port}")


def plain_answers(app, folder):
    port, env = free_port(), {**os.environ, **environment(app)}
    if not hasattr(app, "visit"):
        return subprocess.check_output(command_for(app, port), cwd=folder, env=env, text=True)
    with subprocess.Popen(command_for(app, port), cwd=folder, env=env, start_new_session=True) as process:
        try:
            return visit(app, process, port)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def profiled(app, mode, folder, *search_first):
    """The answers, and the Run."""
    port, env = free_port(), environment(app, *search_first)
    if not hasattr(app, "visit"):
        redirected = ["sh", "-c", 'exec "$@" >answers.txt', "sh", *command_for(app, port)]
        run = record(mode, "--", *redirected, cwd=folder, env=env)
        return (folder / "answers.txt").read_text(), run
    with launch(mode, "--", *command_for(app, port), cwd=folder, env=env) as live:
        answers = visit(app, live.process, port)
        live.process.terminate()
        return answers, live.wait()


@pytest.fixture(scope="module")
def unprofiled(tmp_path_factory):
    known = {}

    def answers(app):
        if app not in known:
            known[app] = plain_answers(app, tmp_path_factory.mktemp("plain"))
            assert known[app]
        return known[app]

    return answers


def stand_downs(report):
    return [warning for warning in report["warnings"] if "could not be hooked" in warning]


def test_every_integration_has_a_program():
    folders = [ROOT / "tests" / name for name in ("contracts", "dashboards", "databases")]
    assert set(INTEGRATIONS) - {path.stem[:-4] for folder in folders for path in folder.glob("*_app.py")} == set()


@pytest.mark.parametrize("app, mode", list(cases(None)))
def test_the_answers_are_the_same_and_each_piece_of_work_is_one_unit(app, mode, unprofiled, tmp_path):
    answers, run = profiled(app, mode, tmp_path)
    assert answers == unprofiled(app)
    report = run.report()
    assert not stand_downs(report)
    ignored = re.compile(getattr(app, "IGNORED", "^$"))
    assert {name: count for name, count in report.route_counts().items() if not ignored.search(name)} == app.UNITS
    assert {route: run.report(f"--route={route}").calls("work") for route in app.WORK} == app.WORK
    if hasattr(app, "check"):
        app.check(run)


@pytest.mark.parametrize("app, mode", list(cases(1)))
def test_a_library_that_has_moved_on_gets_one_warning(app, mode, unprofiled, tmp_path):
    write_program(tmp_path, MOVER.format(moved=app.MOVED), "next/sitecustomize.py")
    answers, run = profiled(app, mode, tmp_path, tmp_path / "next")
    assert answers == unprofiled(app)
    assert len(stand_downs(run.report())) == 1
