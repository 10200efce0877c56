"""A dashboard's latencies are what its client waited. Each program has a queue, and the same work without one.

Each function below uses one of them, and returns the seconds that it waited, by the row that is to say so.
TBPROF_TEST_MODES="wall both sample" runs each in all of these.
"""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from dashboard_queues import sessions
from support import fetch
from test_contracts import stand_downs

pytestmark = [pytest.mark.heavy, pytest.mark.dashboards, pytest.mark.real_time]

IDLE = 0.6  # for which a connection is left alone, which is no wait
KINDS = ("queue", "blocked-loop")  # a callback that keeps others waiting may do so by keeping the event loop
FIVE_IN_A_ROW = [IDLE, 0.1, 0.1, 0.1, 0.1]


def gradio(port, folder):
    fetch(f"http://127.0.0.1:{port}/gradio_api/startup-events")
    sessions.gradio_click(port, 2, 0)
    with ThreadPoolExecutor(5) as people:
        return {
            f"callback {name}": list(people.map(partial(sessions.gradio_click, port, function), range(5)))
            for function, name in enumerate(["reply", "reply_to_all"])
        }


def streamlit(port, folder):
    behind, alone = [], []
    with (
        sessions.streamlit_session(port) as session,
        sessions.streamlit_session(port) as other,
        ThreadPoolExecutor(1) as listener,
    ):
        for _ in range(3):
            # The other session's rerun runs all the while, and holds nobody up.
            other_began, other_done = other.rerun("alone"), listener.submit(other.until_finished, "alone done")
            session.rerun("export")
            session.until("export begun")
            # Streamlit makes one rerun of these two, which answers the second.
            session.rerun("behind")
            time.sleep(0.3)
            began = session.rerun("behind")
            behind.append(session.until_finished("behind done") - began)
            alone.append(other_done.result() - other_began)
        session.rerun()
        session.until("page begun")
        began = session.rerun()
        interrupting = session.until_finished("page done") - began
    return {
        "rerun streamlit_busy.py [behind]": behind,
        "rerun streamlit_busy.py [alone]": alone,
        "longest rerun streamlit_busy.py": [interrupting],
    }


def bokeh(port, folder):
    with sessions.bokeh_session(port, "bokeh_busy") as session:
        slow = session.latencies("slow", lambda _: session.click("slow"), FIVE_IN_A_ROW)
        session.click("refresh")
        locked = session.latencies("locked", lambda _: session.click("locked"), [0.3])
        free = session.latencies("free", lambda _: session.click("free"), FIVE_IN_A_ROW)
    return {"callback slow": slow, "callback locked": locked, "callback free": free}


def panel(port, folder):
    with sessions.bokeh_session(port, "panel_busy") as session:
        slow = session.latencies("slow", lambda number: session.type(f"slow {number}"), FIVE_IN_A_ROW)
        free = session.latencies("free", lambda number: session.type(f"free {number}"), FIVE_IN_A_ROW)
    with sessions.bokeh_session(port, "panel_busy", loaded=False) as session:
        early = session.latencies("early", lambda number: session.type(f"early {number}"), FIVE_IN_A_ROW)
        twice = session.latencies("twice", lambda number: session.type(f"twice {number}"), [IDLE])
        time.sleep(IDLE)  # for its last update to have its turn
    return {"callback slow": slow, "callback early": early, "callback twice": twice, "callback free": free}


def dash(port, folder):
    fetch(f"http://127.0.0.1:{port}/_dash-layout")
    return {"callback long_job": [sessions.dash_job(port)]}


def jupyter(port, folder):
    with sessions.kernel_session(folder) as kernel:
        time.sleep(IDLE)
        kernel.run("time.sleep(2)")
        kernel.run("time.sleep(0.1)")
        time.sleep(0.5)
        kernel.click("behind")
        waited = {row: [kernel.next_latency()] for row in ("rerun cell [2]", "rerun cell [3]", "callback behind")}
        time.sleep(IDLE)
        kernel.click("alone")
        return waited | {"callback alone": [kernel.next_latency()]}


# For each client, the rows that wait in a queue, with the row that each waits for. Other rows have no queue.
HOLDERS = {
    gradio: {"callback reply": "callback reply"},
    streamlit: {"rerun streamlit_busy.py [behind]": "rerun streamlit_busy.py [export]"},
    bokeh: {"callback slow": "callback slow", "callback locked": "callback refresh"},
    panel: {"callback slow": "callback slow", "callback early": "callback early"},
    dash: {},
    jupyter: {"rerun cell [3]": "rerun cell [2]", "callback behind": "rerun cell [2]"},
}


@pytest.mark.parametrize("mode", os.environ.get("TBPROF_TEST_MODES", "sample").split())
@pytest.mark.parametrize("client", HOLDERS)
def test_a_latency_is_what_the_client_waited(client, mode, tmp_path):
    waited, run = sessions.use(client.__name__, mode, tmp_path, client)
    report, holders = run.report(), HOLDERS[client]
    assert not stand_downs(report)
    rows = {row["route"]: row for row in report["routes"]}
    for what, seconds in waited.items():
        row = rows[route := what.removeprefix("longest ")]
        assert route != what or row["count"] == len(seconds), route
        # Not the p50, which leaves out the first, so that of three it is not the client's median.
        assert row["total" if route == what else "max"] == pytest.approx(sum(seconds), rel=0.1), route
        found = [each for each in report["findings"] if route in each["routes"]]
        if route in holders:
            assert row["queue"] > 0.4 * row["total"], route
            assert holders[route] in [each["holder"] or each["route"] for each in found if each["kind"] in KINDS], route
        else:
            assert row["queue"] < 0.2 * row["total"], route
            assert "queue" not in [each["kind"] for each in found if each["route"] == route], route
