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
from collections import Counter
from glob import glob
from pathlib import Path

import pytest
from support import ROOT, eventually, need, profile_program, write_program
from test_contracts import MOVER, free_port, plain_answers, profiled, stand_downs

PROGRAMS = ROOT / "tests" / "databases"
sys.path.append(str(PROGRAMS))
SECRET = importlib.import_module("dbapi").SECRET
APPS = {path.stem[:-4]: importlib.import_module(path.stem) for path in sorted(PROGRAMS.glob("*_app.py"))}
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
        # PostgreSQL hangs if the address sanitizer, which is meant for tbprof, is loaded into it.
        options = {"cwd": folder, "stdout": subprocess.DEVNULL, "env": {**os.environ, "LD_PRELOAD": ""}}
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
                asking = [programs / "pg_isready", "-q", "-U", "tester", "-d", "postgres", *address]
                return subprocess.run(asking, **options).returncode == 0

            try:
                eventually(ready)
                yield address[-1]
            finally:
                server.send_signal(signal.SIGINT)


@contextlib.contextmanager
def mariadb_server():
    """Its port. Without accounts, the server needs no tables of its own, and starts in an empty folder."""
    program, port = need("/usr/sbin/mariadbd", "mariadbd"), free_port()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "shop").mkdir()  # a database
        options = ["--no-defaults", "--skip-grant-tables", f"--user={pwd.getpwuid(os.geteuid()).pw_name}"]
        options += [f"--datadir={folder}", f"--socket={folder}/socket", "--bind-address=127.0.0.1", f"--port={port}"]
        options += ["--innodb-log-file-size=4M", "--innodb-flush-method=nosync"]
        with subprocess.Popen([program, *options], stderr=subprocess.PIPE, text=True) as server:
            try:
                assert any("ready for connections" in line for line in server.stderr), "MariaDB has gone"
                yield str(port)
            finally:
                server.kill()


SERVERS = {
    **dict.fromkeys(("asyncpg", "psycopg", "psycopg2", "sqlalchemy"), postgres_server),
    **dict.fromkeys(("mysqlclient", "pymysql"), mariadb_server),
}


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    """`prepared(name)`: the program, with its database running, and its answers without a profiler."""
    known, ports = {}, {}
    with contextlib.ExitStack() as stack:

        def prepare(name):
            if server := SERVERS.get(name):
                ports[server] = ports.get(server) or stack.enter_context(server())
                APPS[name].ENV = {"DATABASE_PORT": ports[server]}
            if name not in known:
                known[name] = plain_answers(APPS[name], tmp_path_factory.mktemp("plain"))
            return APPS[name], known[name]

        yield prepare


def counted(app, report):
    found = {route: Counter() for route in report.route_counts()}
    for row in report["queries"]:
        if row["route"] and getattr(app, "IGNORED", "\0") not in row["statement"]:
            found[row["route"]][row["statement"], row["function"]] += row["count"]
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
        slowest = max((row for row in asked if row["function"] == function), key=lambda row: row["seconds"])
        # A database goes on with its work while a save of the profile holds the program up.
        [cost] = [row["profiler_cost"] for row in report["routes"] if f"GET {row['route']}" == slowest["route"]]
        assert slowest["seconds"] + cost >= 0.9 * least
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
def test_each_run_of_a_duckdb_relation_is_counted_and_data_frames_share_a_shape(tmp_path):
    source = """
        import duckdb, pandas

        def over_frames():
            for number in range(30):
                frame = pandas.DataFrame({"a": [number]})
                db.sql("select sum(a) from frame").fetchall()

        def in_five_ways(r):
            print(len(r), r.shape, "42" in str(r), r["c"].fetchall(), r.c.fetchall(), hasattr(r, "missing"))

        db = duckdb.connect(config={"autoinstall_known_extensions": False})
        over_frames()
        in_five_ways(db.sql("select 42 as c"))
    """
    run = profile_program("wall", tmp_path, source)
    assert "1 (1, 1) True [(42,)] [(42,)] False" in run.stdout
    rows = run.report()["queries"]
    over_frames = [(row["statement"], row["count"]) for row in rows if row["function"] == "over_frames"]
    assert over_frames == [("select sum(a) from frame", 30)]
    assert sum(row["count"] for row in rows if row["function"] == "in_five_ways") == 5


@pytest.mark.heavy
@pytest.mark.parametrize("name", ["django_db", "sqlalchemy"])
def test_a_layer_counts_for_a_driver_that_does_not(name, prepared, tmp_path):
    app, plain = prepared(name)
    answers, run = profiled(app, "wall", tmp_path, move(APPS["sqlite"], tmp_path))
    assert answers == plain
    report = run.report()
    assert len(stand_downs(report)) == 1
    assert counted(app, report) == app.QUERIES
