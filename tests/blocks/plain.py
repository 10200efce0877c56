"""Tests of tbprof.profile(). They run in a process of their own, which the agent is loaded into for good."""

import asyncio
import contextlib
import gc
import os
import queue
import sys
import threading
import time
import urllib.request
import weakref
from concurrent.futures import ThreadPoolExecutor
from wsgiref.simple_server import make_server

import pytest
import shop

import tbprof


def counts(run):
    return run.calls(shop.price), run.query_count


def test_a_block_has_exact_counts_each_time_and_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    profiler, runs = tbprof.profile(), []
    for count in (3, 0, 700):
        shop.total(5)
        with profiler as run:
            shop.total(count)
        runs.append(run)
    assert [counts(run) for run in (*runs, profiler)] == [(3, 3), (0, 0), (700, 700), (700, 700)]
    assert os.listdir() == []


def test_the_report_has_the_blocks_functions_and_no_others():
    with tbprof.profile() as run:
        shop.total(2)
    report = run.json()
    rows = {row["name"].rpartition(".")[2].rstrip("'> objects"): row["ncalls"] for row in report["functions"]}
    assert sorted(rows.values()) == [0, 1, 2, 2, 2], rows  # this function, total, price, execute and fetchone
    assert [(row["kind"], row["count"]) for row in report["routes"]] == [("block", 1)]
    assert (report["warnings"], report["next"]) == ([], None)


def test_a_loop_of_queries_is_found_with_its_line():
    with tbprof.profile() as run:
        shop.total(30_000)
    finding = run.json()["findings"][0]
    assert (finding["kind"], finding["file"].rpartition("/")[2]) == ("repeated-query", "shop.py")
    assert "30,000" in run.text().partition("\n\n")[2][:400]
    assert "profile-" not in run.text()


def test_time_in_the_blocks_own_lines_is_its_functions():
    with tbprof.profile() as run:
        time.sleep(0.05)
        for _ in range(2_000_000):
            pass
    report = run.json()
    own = next(row for row in report["functions"] if row["name"].endswith("is_its_functions"))
    assert own["cpu_tottime"] > 0.005 and own["cumtime"] > own["tottime"] + 0.045
    assert report["routes"][0]["work"] >= 0.9 * own["cpu_tottime"]


def test_what_can_be_counted():
    with tbprof.profile() as run:
        cart = shop.Cart.empty()
        cart.add(1), cart.add(2), cart.clear(), cart.size, cart.size, cart.size
    for target, count in [
        (shop.Cart, 1), (cart.add, 2), (shop.Cart.clear, 1), (shop.Cart.size, 3), (len, 3), (list.append, 2),
        ("shop:Cart.add", 2), ("shop:Cart.size", 3), ("shop:Cart.empty", 1), ("shop:Cart.empty.make", 1),
        ("shop:total", 0), ("time:sleep", 0),
    ]:  # fmt: skip
        assert run.calls(target) == count, target
    reasons = {"shop:prise": "Did you mean price", "shpo:price": "No module", "price": "module:function"}
    for name, reason in {**reasons, "shop:database": "cannot count"}.items():
        with pytest.raises(LookupError, match=reason):
            run.calls(name)


def test_an_exception_passes_through_with_the_result_kept():
    with pytest.raises(ZeroDivisionError), tbprof.profile() as run:
        shop.total(2) / 0
    assert counts(run) == (2, 2)
    assert run.json()["routes"][0]["errors"] == 1


def test_there_is_no_result_before_the_end():
    with tbprof.profile() as run, pytest.raises(RuntimeError, match="after the block"):
        run.calls(shop.price)


def test_a_decorator_keeps_the_latest_call_even_of_a_recursion():
    @tbprof.profile()
    def descend(depth):
        return shop.price(1) + (descend(depth - 1) if depth else 0)

    assert descend(3) == 4
    assert (descend.profile.calls(descend), *counts(descend.profile)) == (4, 4, 4)
    assert tbprof.profile(shop.total)(2) == 2
    with pytest.raises(TypeError, match="generator"):
        tbprof.profile()(lambda: (yield))
    with pytest.raises(ValueError, match="'both' or 'sample'"):
        tbprof.profile(mode="wall")


def test_nested_blocks_are_each_right():
    with tbprof.profile() as outer:
        shop.total(1)
        for count in (20, 300):
            with tbprof.profile() as inner:
                shop.total(count)
                time.sleep(0.02)
            assert counts(inner) == (count, count)
        shop.total(4000)
    assert counts(outer) == (4321, 4321)
    (route,) = outer.json()["routes"]
    assert route["count"] == 1 and route["wait"] >= 0.04
    assert [(query.units, query.most) for query in outer._analyse().profile.queries] == [(1, 4321)]


def test_it_sees_work_that_it_hands_off_and_not_other_threads():
    jobs, stop = queue.Queue(), threading.Event()

    def work():
        while count := jobs.get():
            shop.total(count)
            jobs.task_done()

    def meddle():
        while not stop.wait(0.001):
            shop.logged(len)("")

    others = [threading.Thread(target=target, daemon=True) for target in (work, meddle)]
    with ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()
        for thread in others:
            thread.start()
        while not jobs.not_empty._waiters:
            time.sleep(0.001)
        with tbprof.profile() as run:
            pool.submit(shop.total, 1).result()
            own = threading.Thread(target=shop.total, args=(20,))
            own.start(), own.join()
            jobs.put(300), jobs.join()
            time.sleep(0.02)
    jobs.put(0), stop.set()
    assert counts(run) == (321, 321)
    assert run.calls(shop.logged) == 0 and "meddle" not in str(run.json()["functions"])


def test_tasks_that_take_turns_each_have_their_own():
    shared = tbprof.profile()

    async def job(count):
        await asyncio.sleep(0)
        shop.total(count)

    async def visit(count):
        with shared as run:
            for _ in range(3):
                await asyncio.gather(job(count))
                await asyncio.to_thread(time.sleep, 0.01)
        shop.total(1000)
        return run

    @tbprof.profile()
    async def decorated():
        async with tbprof.profile() as run:
            await job(7)
        await job(50)
        return run

    async def main():
        return await asyncio.gather(visit(1), visit(10), decorated())

    runs = asyncio.run(main())
    assert [counts(run) for run in (*runs, decorated.profile)] == [(3, 3), (30, 30), (7, 7), (57, 57)]
    (route,) = runs[0].json()["routes"]
    # A checkpoint can hold the task up just after its sleep has begun, and that time is the profiler's.
    assert route["wait"] + route["profiler_cost"] >= 0.03 and route["wait"] > route["work"]


def test_requests_to_a_server_that_the_block_started_are_in_it():
    def application(environ, start_response):
        start_response("200 OK", [])
        return [b"%d" % shop.total(4)]

    with tbprof.profile() as run, make_server("127.0.0.1", 0, application) as server:
        thread = threading.Thread(target=server.handle_request, daemon=True)
        thread.start()
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        opener.open(f"http://127.0.0.1:{server.server_port}/").close()
        thread.join()
    assert counts(run) == (4, 4)
    assert sorted(row["kind"] for row in run.json()["routes"]) == ["block", "http"]


def test_a_block_can_be_entered_for_another_function():
    with contextlib.ExitStack() as stack:
        run = stack.enter_context(tbprof.profile())
        shop.total(2)
    assert counts(run) == (2, 2)


def test_the_result_keeps_none_of_the_programs_objects():
    cart = shop.Cart()
    watch = weakref.ref(cart)
    with tbprof.profile() as run:
        cart.add(1)
    del cart
    assert watch() is None and run.calls(shop.Cart.add) == 1


@pytest.mark.filterwarnings("ignore:.*multi-threaded")
def test_a_forked_child_leaves_the_block_and_can_begin_another():
    with tbprof.profile() as run:
        pid = os.fork()
        shop.total(2)
    if pid == 0:
        try:
            with tbprof.profile() as own:
                shop.total(5)
            os._exit(own.calls(shop.price))
        finally:
            os._exit(99)
    assert (os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), counts(run)) == (5, (2, 2))


def test_a_saved_block_is_an_ordinary_recording(tmp_path):
    from tbprof.recording.load import load

    with tbprof.profile() as run:
        shop.total(6)
    recording = run.save(tmp_path / "new")
    for path in (recording, tmp_path / "new"):
        assert sum(call.cost.calls for call in load(path).calls if call.function.name == "price") == 6
    (tmp_path / "file").touch()
    with pytest.raises(NotADirectoryError):
        run.save(tmp_path / "file")


outside_a_run = pytest.mark.skipif(hasattr(sys, "_tbprof"), reason="a tbprof run has its own mode, and keeps its hooks")


@outside_a_run
def test_a_sampled_block_has_its_time_and_statements_but_no_calls():
    def spin():
        began = time.thread_time()
        while time.thread_time() - began < 0.1:
            pass

    for count in (3, 5):
        with tbprof.profile(mode="sample") as run:
            shop.total(count), spin()
            with tbprof.profile(mode="sample") as inner:
                shop.total(1), time.sleep(0.05)
        assert (run.query_count, inner.query_count) == (count + 1, 1)
    times = {row["name"].rpartition(".")[2]: row["cumtime"] for row in run.json()["functions"]}
    assert times["spin"] > 0.09 and "pytest_runtest_call" not in times
    assert times["test_a_sampled_block_has_its_time_and_statements_but_no_calls"] > 0.14
    assert inner.json()["routes"][0]["wait"] > 0.045 and "spin" not in inner.text()
    with pytest.raises(tbprof.NotMeasured, match="counts no calls"):
        run.calls(spin)
    with tbprof.profile() as traced:
        shop.total(2)
    assert counts(traced) == (2, 2)


@outside_a_run
def test_nothing_is_left_between_blocks():
    before = queue.Queue.put, gc.callbacks[:], sys.getprofile()
    with tbprof.profile():
        assert queue.Queue.put is not before[0]
    assert (queue.Queue.put, gc.callbacks, sys.getprofile()) == before
