"""The contract of test_contracts.py for dashboards, which are used in Chromium.

The integration NAME has its program in dashboards/NAME_app.py. Beside it, NAME_visit.py states:

COMMAND  how to serve it, with {port}
visit    given a page and the server's URL, uses the dashboard and yields what it shows
ANSWERS  what it yields without tbprof
UNITS    each route, with the number of its units and of their calls of the program's function `work`
IGNORED  optional: a regular expression for the routes that do not count. By default, requests and messages
SLOW     a route, and the function that the first screen must name as the caller of its slow `work`
MOVED    a package, and a regular expression for a name in its source that the integration needs
BRIEF    a program that uses what has moved, needs no browser and prints 42. Its argument is a free port
check    given the Run and its report, asserts whatever else is particular to the framework

TBPROF_TEST_MODES="wall cpu both sample" runs each in all of these.
"""

import importlib
import os
import re
import shutil
import socket
import sys
from collections import Counter

import pytest
from browser import chromium
from support import PYTHON, ROOT, eventually, free_port, launch, profile_program, record, write_program
from test_contracts import MOVER, stand_downs

from tbprof.recording.load import load

pytestmark = [pytest.mark.heavy, pytest.mark.timeout(400)]

PROGRAMS = ROOT / "tests" / "dashboards"
sys.path.append(str(PROGRAMS))
APPS = {path.stem[:-6]: importlib.import_module(path.stem) for path in sorted(PROGRAMS.glob("*_visit.py"))}
# A launch takes seconds, so by default the frameworks share the modes out.
MODES = {"bokeh": "cpu", "dash": "both", "panel": "both"}  # the others: wall
EVERY_MODE = os.environ.get("TBPROF_TEST_MODES", "").split()


def cases():
    return [(name, mode) for name in APPS for mode in EVERY_MODE or [MODES.get(name, "wall")]]


@pytest.fixture(scope="session")
def browser():
    with chromium() as launched:
        yield launched


def set_up(folder):
    """Copy the programs, make notebooks of those that have cells, and return the variables to run them with."""
    nbformat = pytest.importorskip("nbformat")
    shutil.copytree(PROGRAMS, folder, dirs_exist_ok=True)
    for program in folder.glob("*_app.py"):
        if cells := re.split(r"(?m)^# %%.*\n", program.read_text())[1:]:
            kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
            cells = list(map(nbformat.v4.new_code_cell, cells))
            notebook = nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel})
            nbformat.write(notebook, program.with_suffix(".ipynb"))
    quiet = {"GRADIO_ANALYTICS_ENABLED": "False", "DO_NOT_TRACK": "1", "HF_HUB_OFFLINE": "1"}
    return {**quiet, "HOME": str(folder), "BOKEH_RESOURCES": "server", "PYTHONPATH": str(folder / "next")}


def visit(app, browser, process, port):
    def listening():
        assert process.poll() is None, "the server has gone"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    eventually(listening, 120)
    with browser.new_context() as context:
        context.set_default_timeout(60_000)
        return list(app.visit(context.new_page(), f"http://127.0.0.1:{port}"))


def command_for(app, port):
    return [word.format(port=port) for word in app.COMMAND]


def calls_of_work(run):
    """By route. One `report --route` for each would load the recording as many times."""
    calls = Counter()
    for call in load(run.recording).calls:
        if call.function.name == "work":
            calls[call.label.route] += call.cost.calls
    return dict(+calls)


@pytest.mark.dashboards
@pytest.mark.parametrize("name, mode", cases())
def test_the_answers_are_the_same_and_each_piece_of_work_is_one_unit(name, mode, browser, tmp_path):
    app, port = APPS[name], free_port()
    with launch(mode, "--", *command_for(app, port), cwd=tmp_path, env=set_up(tmp_path)) as live:
        try:
            answers = visit(app, browser, live.process, port)
        finally:
            live.process.terminate()
            run = live.wait()
            print(run.stdout)  # which pytest shows if the test fails
    assert answers == app.ANSWERS
    report = run.report()
    assert not stand_downs(report)
    assert not report.warns("with no row for")
    ignored = re.compile(getattr(app, "IGNORED", "^(GET|POST|WS) "))
    counts = {route: count for route, count in report.route_counts().items() if not ignored.search(route)}
    assert counts == {route: count for route, (count, _) in app.UNITS.items()}
    if mode != "sample":
        assert calls_of_work(run) == {route: calls for route, (_, calls) in app.UNITS.items() if calls}
    if mode != "cpu":
        route, function = app.SLOW
        # If others were kept waiting meanwhile, the route is named as the holder of their queue.
        assert any(route in (*f["routes"], f["holder"]) and f["function"] == "work" for f in report["findings"])
        assert function in "".join(run.stdout[run.stdout.index(f"tbprof {mode}:") :].splitlines()[:25])
    app.check(run, report)


@pytest.mark.dashboards
def test_a_hook_that_is_no_longer_called_is_noticed(tmp_path):
    """The program takes the hook out again, as a release that goes another way would."""
    source = """
        import time
        from dash import Dash, Input, Output, html

        hooked = "_execute_callback" if hasattr(Dash, "_execute_callback") else "dispatch"
        setattr(Dash, hooked, getattr(Dash, hooked).__wrapped__)
        app = Dash("brief")
        app.layout = html.Div(id="a")

        @app.callback(Output("a", "title"), Input("a", "n_clicks"))
        def slow_table(clicks):
            time.sleep(0.1)

        body = {"output": "a.title", "outputs": {"id": "a", "property": "title"}}
        body["inputs"] = [{"id": "a", "property": "n_clicks", "value": 1}]
        app.server.test_client().post("/_dash-update-component", json=body).close()
    """
    report = profile_program("both", tmp_path, source).report()
    assert report.route_counts() == {"POST /_dash-update-component": 1}
    assert report.warns("Dash ran slow_table with no row for the rerun or callback")


@pytest.mark.parametrize("name", APPS)
def test_a_framework_that_has_moved_on_gets_one_warning(name, tmp_path):
    app = APPS[name]
    write_program(tmp_path, MOVER.format(moved=app.MOVED), "next/sitecustomize.py")
    write_program(tmp_path, app.BRIEF, "brief.py")
    # The same hooks go in as in any mode, and this one does not trace a framework's imports.
    command = ["lines", "--function=brief.py:<module>", "--", PYTHON, "brief.py", free_port()]
    run = record(*command, cwd=tmp_path, env=set_up(tmp_path))
    assert run.stdout.splitlines()[0] == "42"
    assert len(stand_downs(run.report())) == 1
