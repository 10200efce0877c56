"""The finding on requests that hang, on made-up recordings. test_left_on.py has real ones."""

import pytest
from long_runs import LongRun


def hanging_for(folder, seconds, usual_milliseconds):
    run = LongRun(folder)
    run.serve("cart", 60, milliseconds=usual_milliseconds, step=6)
    for _ in range(seconds // 2):
        run.workers[0].hang("cart", since=60, units=3)
        run.end_step()
    run.workers[0].file.add("hanging", time=run.now, rows=[])
    run.end_step()
    return run, run.end()


def test_it_comes_first_with_its_line_its_stack_and_its_time_of_day(tmp_path):
    run, done = hanging_for(tmp_path, 40, usual_milliseconds=200)
    hang, usual = done.report("--until=14:01:40")["findings"]
    assert (hang["kind"], hang["function"], hang["line"], hang["seconds"]) == ("hanging", "login", 41, 40)
    assert hang["text"].startswith("3 requests had not ended after up to 40.0 s, against a median of 2")
    assert "waiting on a socket in login" in hang["text"]
    assert hang["evidence"]["at"] == "2026-01-05T14:01:00.000+01:00"
    # The time of those that hang is not taken for that of those that ended.
    assert (usual["function"], usual["seconds"]) == ("cart", pytest.approx(sum(run.latencies["cart"]) / 1e9))
    text = done.text("--until=14:01:40")
    assert "since 14:01:00" in text.partition("Still running")[0]
    assert "  shop.py:20  cart\n  shop.py:41  login\n  socket.py:9  SocketIO.readinto\n" in text


def kinds(done, *options):
    return [finding["kind"] for finding in done.report(*options)["findings"]]


def test_it_is_found_in_a_window_without_requests_and_not_once_it_has_ended(tmp_path):
    _, done = hanging_for(tmp_path, 40, usual_milliseconds=200)
    assert kinds(done, "--since=14:01:10", "--until=14:01:20") == ["hanging"]
    assert kinds(done, "--since=14:01:10", "--until=14:01:20", "--route=cart") == ["hanging"]
    assert "hanging" not in kinds(done)


def test_a_request_that_takes_as_long_as_usual_is_not_hanging(tmp_path):
    _, done = hanging_for(tmp_path, 4, usual_milliseconds=3000)
    assert "hanging" not in kinds(done, "--until=14:01:04")
