"""A unit's time adds up to its latency, wherever its work runs, and ends when the unit does."""

import json
import re

import pytest
from support import CASES, COUNTING_MODES, PYTHON, profile_program, record

from tbprof.model import NANOSECONDS
from tbprof.recording.load import load


def seconds_in(report, activity):
    return sum(row[report["clock"].replace("both", "wall")] for row in report["activities"] if row["name"] == activity)


@pytest.mark.heavy
@pytest.mark.real_time
@pytest.mark.parametrize(
    "mode, seed, count",
    [
        pytest.param("wall", 1, 12, marks=pytest.mark.every_python),
        ("cpu", 2, 6),
        *((mode, 4, 15) for mode in COUNTING_MODES),
    ],
)
def test_each_second_of_any_mix_of_tasks_threads_pools_and_greenlets_is_counted_once(mode, seed, count, tmp_path):
    run = record(mode, "--", PYTHON, CASES / "mixes.py", seed, count, cwd=tmp_path)
    facts = json.loads((tmp_path / "facts.json").read_text())
    assert len(facts) == count
    assert run.report("--activity=background").calls("step") == 0
    # Before the report has moved the queueing that tracing caused to the profiler's cost.
    recorded = {unit.route: unit.waited / NANOSECONDS for unit in load(run.recording).units}
    for path, fact in facts.items():
        report = run.report(f"--route={path}")
        (row,) = report["routes"]
        work, wait, latency = row["work"], row["wait"], row["total"]
        assert report.calls("step") == fact["steps"], fact
        assert fact["inside"] <= latency <= fact["outside"], fact
        assert work + wait + row["profiler_cost"] == pytest.approx(latency), fact
        # The cost is what is left over, so these two say that nothing was lost to it.
        assert work >= 0.6 * fact["burnt"], fact
        assert work + wait >= 0.95 * fact["sleeps"], fact
        # And the functions' times, which are kept apart from the unit's, say that nothing was counted twice.
        own_times = sum(function["tottime"] for function in report["functions"])
        assert own_times == pytest.approx(work if mode == "cpu" else recorded[f"GET {path}"], rel=0.1, abs=0.005), fact


@pytest.mark.parametrize("mode", ["wall", pytest.param("both", marks=pytest.mark.heavy)])
def test_work_that_is_handed_off_stays_and_work_that_outlives_its_request_leaves(mode, tmp_path):
    run = record(mode, "--", PYTHON, CASES / "outliving_work.py", cwd=tmp_path)
    whole = run.report()
    assert whole.route_counts() == {"GET /ping": 1, "GET /report": 3}
    for row in whole["routes"]:
        part = run.report(f"--route={row['route']}", "--idle")
        assert seconds_in(part, "requests") <= 1.05 * row["total"] + 0.005
    report = run.report("--route=/report")
    assert report.calls("build") == 3
    assert report.function("build")["cumtime"] >= 0.12
    # The handler awaits the pool all that time, and no wait of a middleware's that has ended may take its place.
    assert sum(row["cumtime"] for row in report.functions_named("report")) >= 0.12
    assert run.report("--activity=background", "--idle").function("keep_alive")["cumtime"] >= 0.8
    ready_after = float(re.search(r"READY AFTER (\S+)", run.stdout + run.stderr)[1])
    start_up = run.report("--activity=init", "--idle")
    assert max(row["cumtime"] for row in start_up["functions"] if "lifespan" in row["name"].lower()) <= ready_after


SQLALCHEMY = """
    import asyncio, time
    from sqlalchemy import event, text
    from sqlalchemy.ext.asyncio import create_async_engine
    from tbprof.middleware import ASGIMiddleware

    def in_child_greenlet(connection):
        time.sleep(0.05)
        return connection.execute(text("SELECT pause()")).all()

    async def app(scope, receive, send):
        async with engine.connect() as connection:
            await connection.run_sync(in_child_greenlet)

    async def main():
        for _ in range(3):
            await ASGIMiddleware(app)({"type": "http", "method": "GET", "path": "/rows"}, None, None)
        await engine.dispose()

    engine = create_async_engine("sqlite+aiosqlite:///rows.db")
    add_pause = lambda connection, record: connection.create_function("pause", 0, lambda: time.sleep(0.1))
    event.listen(engine.sync_engine, "connect", add_pause)
    asyncio.run(main())
"""


@pytest.mark.heavy
@pytest.mark.parametrize("mode", ["wall", "both"])
def test_the_child_greenlet_of_async_sqlalchemy_is_counted_once(mode, tmp_path):
    report = profile_program(mode, tmp_path, SQLALCHEMY).report("--route=/rows")
    (row,) = report["routes"]
    assert report.calls("in_child_greenlet") == 3
    assert row["wait"] >= 0.44
    assert sum(each["tottime"] for each in report["functions"]) == pytest.approx(row["work"] + row["wait"], rel=0.1)


CARRIES_ON = """
    import asyncio
    from tbprof.middleware import ASGIMiddleware

    async def swallow():
        try:
            await asyncio.sleep(600)
        except asyncio.CancelledError:
            pass

    async def slow():
        await asyncio.sleep(0.2)

    async def step():
        asyncio.get_running_loop().call_soon(asyncio.current_task().cancel)
        await swallow()

    async def app(scope, receive, send):
        await step()
        await slow()

    asyncio.run(ASGIMiddleware(app)({"type": "http", "method": "GET", "path": "/"}, None, None))
"""


@pytest.mark.every_python
def test_a_wait_ends_where_a_cancellation_is_swallowed(tmp_path):
    report = profile_program("both", tmp_path, CARRIES_ON).report("--route=GET /", "--callers=slow")
    assert [caller["name"] for caller in report.function("slow")["callers"]] == ["app"]
    assert report.function("slow")["cumtime"] >= 0.19


HUB = """
    import LIBRARY as green
    from tbprof.middleware import WSGIMiddleware

    def chore():
        pass

    def app(environ, start_response):
        green.sleep(0.01)
        return []

    green.spawn(chore)
    WSGIMiddleware(app)({"PATH_INFO": "/"}, None)
"""


@pytest.mark.parametrize("library", ["gevent", pytest.param("eventlet", marks=pytest.mark.heavy)])
def test_a_request_that_yields_to_a_hub_is_not_given_the_other_greenlets(library, tmp_path):
    run = profile_program("wall", tmp_path, HUB.replace("LIBRARY", library))
    assert [run.report(f"--activity={name}").calls("chore") for name in ("requests", "background")] == [0, 1]


DROPPED = """
    import asyncio, gc, queue, threading, weakref
    from concurrent.futures import ThreadPoolExecutor
    import greenlet
    from tbprof.middleware import ASGIMiddleware, WSGIMiddleware

    class Thing(dict):
        def __call__(self, *args):
            pass

    things, left_behind = {}, []

    def thing(name, **items):
        made = Thing(items)
        things[name] = weakref.ref(made)
        return made

    def wsgi(environ, start_response):
        start_response("200 OK", [])
        local = thing("a local of " + environ["PATH_INFO"])
        if environ["PATH_INFO"] == "/raises":
            raise ValueError(thing("an error"))
        with ThreadPoolExecutor(1) as pool:
            pool.submit(thing("a job"), thing("its argument")).result()
        thread = threading.Thread(target=thing("a thread's target"))
        thread.start(), thread.join()
        orders = queue.Queue()
        orders.put(thing("an item that nobody takes"))
        greenlet.greenlet(thing("a greenlet's target")).switch()
        return (b"chunk" for _ in (local, local))

    async def asgi(scope, receive, send):
        left_behind.append(asyncio.create_task(asyncio.sleep(600)))
        result = asyncio.get_running_loop().create_future()
        asyncio.get_running_loop().call_soon(result.set_result, thing("a result"))
        await result
        del result
        await asyncio.sleep(0)
        await send(thing("a message", type="http.response.body", more_body=True))
        print("in the request:", [name for name in ("a result", "a message") if things[name]() is not None])

    async def main():
        await ASGIMiddleware(asgi)(thing("a scope", type="http", method="GET", path="/"), thing("receive"), ignore)
        print("after it:", [name for name, watch in things.items() if watch() is not None])

    async def ignore(message):
        pass

    gc.disable()
    for path in ("/dropped", "/closed", "/raises"):
        try:
            body = WSGIMiddleware(wsgi)(thing(f"the environ of {path}", PATH_INFO=path), thing(f"a server for {path}"))
            next(body)
            if path == "/closed":
                body.close()
            del body
        except ValueError:
            pass
    asyncio.run(main())
"""


@pytest.mark.every_python
def test_nothing_that_a_request_dropped_stays_alive(tmp_path):
    run = profile_program("wall", tmp_path, DROPPED)
    assert "in the request: []\nafter it: []\n" in run.stdout + run.stderr
    assert {row["unfinished"] for row in run.report()["routes"]} == {0}
