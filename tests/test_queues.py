"""Each kind of queue on a real program that has it, and on the same program mended."""

import pytest
from profiles import MS, function, traced
from saved_runs import FAULTS
from support import PYTHON, record
from test_databases import postgres_server

from tbprof.analysis.profile_analysis import Analysis
from tbprof.model import EVENT_LOOP, POOL, REQUESTS, Function, Hold, Label, Queue, Unit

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
    for kind, waited_for in kinds.items():
        [finding] = [f for f in queue_findings(run, f"/{kind}") if f"in the queue for {waited_for}" in f["text"]]
        assert finding["holder"] == f"GET /{kind}"
        assert marked_line(program, finding) == f"holds {kind}"
        assert not [f for f in queue_findings(run, f"/mended-{kind}") if waited_for in f["text"]]


@pytest.mark.every_python
@pytest.mark.parametrize("program", QUICK)
def test_a_full_lock_or_thread_pool_is_found_on_its_holders_line(program, tmp_path):
    run = record("wall", "--", PYTHON, FAULTS / program, *QUICK[program], cwd=tmp_path)
    check_pools(run, program, QUICK[program])


@pytest.mark.parametrize(("in_the_job", "named"), [(400, "resize"), (50, "wrap_up")])
def test_a_pools_own_code_is_its_holder_only_if_the_job_was_hardly_ever_seen(in_the_job, named):
    pool, label = Queue(POOL, "a thread of a pool", "thread", 1), Label(7, "", REQUESTS, "GET /")
    profile = traced([("GET /", "view;resize", 2, 0, 1000)], {"GET /": [1000, 1000]})
    profile.units = [unit._replace(waits=((pool, 500 * MS),)) for unit in profile.units]
    pools_own = Function("wrap_up", "pool.py", 1, "/env/site-packages/pool.py")
    seen = {function("resize"): in_the_job, pools_own: 1000 - in_the_job}
    profile.holds = [Hold(pool, label, label, ((place, 2),), frozenset(), time * MS) for place, time in seen.items()]
    assert [finding.function.name for finding in Analysis(profile).findings if finding.kind == "queue"] == [named]


@pytest.mark.parametrize(
    ("exports_begin", "holder", "share"), [(0, "GET /export", 0.75), (60_000, "GET /rank", 1)], ids=["beside", "later"]
)
def test_a_loops_holder_is_who_ran_while_others_waited(exports_begin, holder, share):
    loop = Queue(EVENT_LOOP, "the event loop")
    profile = traced([("GET /rank", "rank", 20, 200, 0), ("GET /export", "export", 20, 600, 0)])
    for number in range(20):
        export = Unit(7, 1, "main", "GET /export", (exports_begin + 30 * number) * MS, 30 * MS, 200, 10)
        rank = Unit(7, 1, "main", "GET /rank", 10 * number * MS, 410 * MS, 200, 10, waits=((loop, 400 * MS),))
        profile.units.extend([export, rank])
    [finding] = [finding for finding in Analysis(profile).findings if finding.kind == "queue"]
    assert (finding.holder, dict(finding.figures)["holder_share"]) == (holder, pytest.approx(share))


def marked_line(program, finding):
    return (FAULTS / program).read_text().splitlines()[finding["line"] - 1].partition("  # ")[2]


def route(report, path):
    [row] = [row for row in report["routes"] if row["route"] == path]
    return row


@pytest.mark.heavy
@pytest.mark.parametrize("threads", [1, 6])
def test_a_stream_that_keeps_the_only_worker_is_its_holder(threads, tmp_path):
    run = record("wall", "--", PYTHON, FAULTS / "few_workers.py", threads, cwd=tmp_path)
    found = queue_findings(run, "/status")
    assert [(f["holder"], marked_line("few_workers.py", f)) for f in found] == (
        [("GET /events", "holds the worker")] if threads == 1 else []
    )
    assert all("in the queue for a worker" in f["text"] and "1 worker" in f["text"] for f in found)


@pytest.mark.heavy
@pytest.mark.real_time
@pytest.mark.parametrize("loop", ["asyncio", "uvloop"])
def test_a_late_loop_is_put_down_to_what_filled_or_blocked_it(loop, tmp_path):
    run = record("both", "--", PYTHON, FAULTS / "full_loop.py", loop, cwd=tmp_path)
    report = run.report()
    [full] = [f for f in report["findings"] if f["kind"] == "queue"]
    assert (full["holder"], marked_line("full_loop.py", full)) == ("GET /rank", "fills the loop")
    blockers = {marked_line("full_loop.py", f) for f in report["findings"] if f["kind"] == "blocked-loop"}
    assert blockers == {"blocks in a callback", "blocks in a library"}
    lookup = route(report, "/lookup")
    assert lookup["queue"] > 0.8 * lookup["wait"]


@pytest.mark.heavy
@pytest.mark.real_time
def test_a_mended_loop_gets_no_alarm(tmp_path):
    report = record("both", "--", PYTHON, FAULTS / "full_loop.py", "asyncio", "mended", cwd=tmp_path).report()
    assert report.route_counts()["GET /rank_cached"] == 20
    assert not {"queue", "blocked-loop"} & {finding["kind"] for finding in report["findings"]}


@pytest.mark.heavy
@pytest.mark.real_time
def test_a_blocked_hub_is_found_and_its_victims_sleep_is_not_blamed(tmp_path):
    report = record("wall", "--", PYTHON, FAULTS / "busy_hub.py", cwd=tmp_path).report()
    [blocker] = [finding for finding in report["findings"] if finding["kind"] == "blocked-loop"]
    assert (blocker["route"], marked_line("busy_hub.py", blocker)) == ("GET /blocks", "blocks the hub")
    status = route(report, "/status")
    assert status["queue"] > 0.75 * status["wait"]


@pytest.mark.heavy
@pytest.mark.parametrize("program", HEAVY)
def test_a_full_connection_pool_is_found_on_its_holders_line(program, tmp_path):
    with postgres_server() as port:
        env = {"POSTGRES": f"postgresql://tester@127.0.0.1:{port}/postgres"}
        run = record("both", "--", PYTHON, FAULTS / program, *HEAVY[program], cwd=tmp_path, env=env)
    check_pools(run, program, HEAVY[program])
