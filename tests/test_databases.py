"""The contract of the database integrations, on real databases: the program's answers stay the same, each statement is
counted once under its unit and its line, no value reaches a file, and a library that has moved on gets one warning.

The integration NAME has its program in databases/NAME_app.py, which states:

QUERIES  for each route: each statement, the function that asks, and how often. The line that asks ends in "# asks"
SLOW     optional: functions, and the seconds that their statements must have taken, most of them in fetching
IGNORED  optional: a text that marks statements of the library's own
MOVED    a package and a name to change in its source or, for compiled types, a module and a class to add to it
check    optional: given the report, asserts whatever else is particular to the library
QUICK    optional: true if it belongs in the quick suite
"""

import contextlib
import importlib
import os
import pwd
import shutil
import signal
import subprocess
import sys
import tempfile
from glob import glob
from pathlib import Path

import pytest
from support import ROOT, eventually, need, write_program
from test_contracts import MOVER, free_port, plain_answers, profiled, stand_downs

PROGRAMS = ROOT / "tests" / "databases"
sys.path.append(str(PROGRAMS))
SECRET = importlib.import_module("dbapi").SECRET
APPS = {path.stem[:-4]: importlib.import_module(path.stem) for path in sorted(PROGRAMS.glob("*_app.py"))}
ON_POSTGRES = {"asyncpg", "psycopg", "psycopg2", "sqlalchemy"}
CASES = [
    pytest.param(name, marks=pytest.mark.every_python if hasattr(app, "QUICK") else pytest.mark.heavy)
    for name, app in APPS.items()
]

# The next release of a library, in which a compiled class has become one written in Python.
REWRITER = """
    from importlib.machinery import SourceFileLoader

    module, addition = {moved!r}
    get_code = SourceFileLoader.get_code

    def moved(self, name):
        if name == module:
            return compile(f"{{self.get_source(name)}}\\n{{addition}}", self.path, "exec", dont_inherit=True)
        return get_code(self, name)

    SourceFileLoader.get_code = moved
"""


@contextlib.contextmanager
def postgres_server():
    """Its port. PostgreSQL refuses to run as root, and nobody else may enter pytest's folders."""
    programs = Path(need(*sorted(glob("/usr/lib/postgresql/*/bin/initdb"), reverse=True), "initdb")).parent
    with tempfile.TemporaryDirectory() as folder:
        options = {"cwd": folder, "stdout": subprocess.DEVNULL}
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            shutil.chown(folder, nobody.pw_uid)
            options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        setup = ["--auth=trust", "--username=tester", "--no-sync", "--locale=C", "--encoding=UTF8"]
        subprocess.run([programs / "initdb", *setup, "data"], check=True, **options)
        address = ["-h", "127.0.0.1", "-p", str(free_port())]
        with subprocess.Popen([programs / "postgres", "-D", "data", "-F", "-k", "", *address], **options) as server:

            def ready():
                assert server.poll() is None, "PostgreSQL has gone"
                return (
                    subprocess.run(
                        [programs / "pg_isready", "-q", "-U", "tester", "-d", "postgres", *address]
                    ).returncode
                    == 0
                )

            try:
                eventually(ready)
                yield address[-1]
            finally:
                server.send_signal(signal.SIGINT)


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    """`prepared(name)`: the program, with its database running, and its answers without a profiler."""
    known, port = {}, None
    with contextlib.ExitStack() as stack:

        def prepare(name):
            nonlocal port
            if name in ON_POSTGRES:
                port = port or stack.enter_context(postgres_server())
                APPS[name].ENV = {"DATABASE_PORT": port}
            if name not in known:
                known[name] = plain_answers(APPS[name], tmp_path_factory.mktemp("plain"))
            return APPS[name], known[name]

        yield prepare


def counted(app, report):
    found = {route: {} for route in report.route_counts()}
    for row in report["queries"]:
        if row["route"] and getattr(app, "IGNORED", "\0") not in row["statement"]:
            found[row["route"]][row["statement"], row["function"]] = row["count"]
    return found


def move(app, folder):
    source = REWRITER if app.MOVED[1].startswith("class ") else MOVER
    return write_program(folder, source.format(moved=app.MOVED), "next/sitecustomize.py").parent


@pytest.mark.parametrize("name", CASES)
def test_the_answers_are_the_same_and_each_statement_is_counted_once(name, prepared, tmp_path):
    app, plain = prepared(name)
    answers, run = profiled(app, "both" if name == "psycopg" else "wall", tmp_path)
    assert answers == plain
    report = run.report()
    assert not stand_downs(report)
    assert report.route_counts() == dict.fromkeys(app.QUERIES, 1)
    assert counted(app, report) == app.QUERIES
    asked = [
        row for row in report["queries"] if (row["statement"], row["function"]) in app.QUERIES.get(row["route"], ())
    ]
    for row in asked:
        path = next(path for folder in (PROGRAMS, tmp_path) if (path := folder / row["file"]).exists())
        assert path.read_text().splitlines()[row["line"] - 1].endswith("# asks"), row
    for function, least in getattr(app, "SLOW", {}).items():
        (row,) = [row for row in asked if row["function"] == function]
        # The profiler's cost is an estimate, which may take a little too much off.
        assert row["seconds"] >= 0.9 * least
    assert not [row for row in report["functions"] if "tbprof/agent" in row["file"] or "tbprof" in row["name"]]
    if hasattr(app, "check"):
        app.check(report)
    written = [*run.recording.rglob("*.json*"), *tmp_path.glob("profile*")]
    assert len(written) > 2
    assert not [path for path in written if SECRET.encode() in path.read_bytes()]


@pytest.mark.parametrize("name", CASES)
def test_a_library_that_has_moved_on_gets_one_warning(name, prepared, tmp_path):
    app, plain = prepared(name)
    answers, run = profiled(app, "wall", tmp_path, move(app, tmp_path))
    assert answers == plain
    assert len(stand_downs(run.report())) == 1


@pytest.mark.heavy
@pytest.mark.parametrize("name", ["django_db", "sqlalchemy"])
def test_a_layer_counts_for_a_driver_that_does_not(name, prepared, tmp_path):
    app, plain = prepared(name)
    answers, run = profiled(app, "wall", tmp_path, move(APPS["sqlite"], tmp_path))
    assert answers == plain
    report = run.report()
    assert len(stand_downs(report)) == 1
    assert counted(app, report) == app.QUERIES
