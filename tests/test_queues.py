"""Each kind of queue on a real program that has it, and on the same program mended."""

import pytest
from saved_runs import FAULTS
from support import PYTHON, record
from test_databases import postgres_server

QUICK = {
    "full_pools.py": {
        "lock": "a lock",
        "rlock": "a lock",
        "log_handler": "the lock of a logging handler",
        "semaphore": "a semaphore",
        "executor": "a thread of a ThreadPoolExecutor",
    },
    "full_async_pools.py": {
        "async_lock": "an async lock",
        "async_semaphore": "a semaphore",
        "run_in_executor": "a thread of a ThreadPoolExecutor",
        "anyio": "a thread of AnyIO's pool",
    },
}
HEAVY = {
    "full_pools.py": {
        "sqlalchemy": "a connection of SQLAlchemy's pool",
        "psycopg": "a connection of psycopg's pool",
        "urllib3": "a connection of urllib3's pool",
        "httpx": "a connection of httpx's pool",
    },
    "full_async_pools.py": {
        "asgiref": "the thread that asgiref keeps",
        "asyncpg": "a connection of asyncpg's pool",
        "async_psycopg": "a connection of psycopg's pool",
        "async_httpx": "a connection of httpx's pool",
    },
}


def queue_findings(run, path):
    return [finding for finding in run.report("--route", f"GET {path}")["findings"] if finding["kind"] == "queue"]


def check_pools(run, program, kinds):
    source = (FAULTS / program).read_text().splitlines()
    for kind, waited_for in kinds.items():
        [finding] = [f for f in queue_findings(run, f"/{kind}") if f"in the queue for {waited_for}" in f["text"]]
        assert finding["holder"] == f"GET /{kind}"
        assert source[finding["line"] - 1].endswith(f"# holds {kind}")
        assert not [f for f in queue_findings(run, f"/mended-{kind}") if waited_for in f["text"]]


@pytest.mark.every_python
@pytest.mark.parametrize("program", QUICK)
def test_a_full_lock_or_thread_pool_is_found_on_its_holders_line(program, tmp_path):
    run = record("wall", "--", PYTHON, FAULTS / program, *QUICK[program], cwd=tmp_path)
    check_pools(run, program, QUICK[program])


@pytest.mark.heavy
def test_a_full_connection_pool_is_found_on_its_holders_line(tmp_path_factory):
    with postgres_server() as port:
        env = {"POSTGRES": f"postgresql://tester@127.0.0.1:{port}/postgres"}
        for program, kinds in HEAVY.items():
            run = record("both", "--", PYTHON, FAULTS / program, *kinds, cwd=tmp_path_factory.mktemp("pools"), env=env)
            check_pools(run, program, kinds)
