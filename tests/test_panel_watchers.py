"""param has several ways to call a watcher, and they change between its versions. Each must make a unit."""

import pytest
from support import PYTHON, record, write_program
from test_contracts import stand_downs

pytestmark = [pytest.mark.heavy, pytest.mark.dashboards]

PROGRAM = """
    import socket

    import panel
    import param

    class Model(param.Parameterized):
        plain, valued, queued, updated, triggered = (param.Integer() for _ in range(5))
        skipped, failing, batched, bound = (param.Integer() for _ in range(4))

    def on_plain(event): print("plain", event.new)
    def on_valued(valued): print("valued", valued)
    def on_queued(event): print("queued", event.new)
    def on_updated(event): print("updated", event.new)
    def on_triggered(event): print("triggered", event.new)
    def on_batched(event): print("batched", event.new)
    def on_bound(value): print("bound", value)
    def on_rx(value): print("rx", value)
    def on_skipped(event): raise param.Skip
    def on_failing(event): raise KeyError(event.new)

    model, number = Model(), param.rx(0)
    watcher = model.param.watch(on_plain, "plain")
    model.param.watch_values(on_valued, "valued")
    model.param.watch(on_queued, "queued", queued=True)
    for function in on_updated, on_triggered, on_skipped, on_failing, on_batched:
        model.param.watch(function, function.__name__[3:])
    param.bind(on_bound, model.param.bound, watch=True)
    (doubled := number * 2).rx.watch(on_rx)
    # Start-up ends here. It has no units.
    with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname()):
        server.accept()[0].close()

    model.plain = 1
    model.plain = 2
    print(watcher.fn is on_plain)
    model.param.unwatch(watcher)
    model.plain = 3
    model.valued = model.queued = model.skipped = model.bound = 4
    model.param.update(updated=5)
    model.param.trigger("triggered")
    with param.parameterized.batch_call_watchers(model):
        model.batched = 6
        model.batched = 7
    number.rx.value = 4
    try:
        model.failing = 9
    except KeyError as error:
        print("failing", error)
"""
OUTPUT = "plain 1\nplain 2\nTrue\nvalued 4\nqueued 4\nbound 4\nupdated 5\ntriggered 0\nbatched 7\nrx 8\nfailing 9\n"
ONCE = "valued", "queued", "skipped", "bound", "updated", "triggered", "batched", "rx", "failing"


def test_each_call_of_a_watcher_is_a_unit(tmp_path):
    pytest.importorskip("panel")
    write_program(tmp_path, PROGRAM, "watchers.py")
    run = record("wall", "--", PYTHON, "watchers.py", cwd=tmp_path)
    assert run.stdout.startswith(OUTPUT)
    report = run.report()
    assert not stand_downs(report)
    assert report.route_counts() == {"callback on_plain": 2, **{f"callback on_{name}": 1 for name in ONCE}}
    assert [each["route"] for each in report["routes"] if each["errors"]] == ["callback on_failing"]
