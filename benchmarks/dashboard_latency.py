"""Each dashboard's p50 under load, beside that of its clients in the same run.

Three people click at random moments, whether or not they have been answered, which keeps the function busy for about
80% of the time. The programs and the clients are those of tests/dashboard_queues, so this needs the `frameworks` extra.

    python benchmarks/dashboard_latency.py [--mode sample] [FRAMEWORK...]
"""

import argparse
import random
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import chain
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "tests"))

from dashboard_queues import sessions
from support import fetch

PEOPLE, CLICKS, WORK, LOAD = 3, 20, 0.08, 0.8


def pauses(seed, people=PEOPLE):
    """For one of so many people, who together make all the clicks."""
    draw = random.Random(seed)
    return [draw.expovariate(LOAD / WORK / people) for _ in range(CLICKS * PEOPLE // people)]


def together(use_session, open_session):
    with ExitStack() as stack, ThreadPoolExecutor(PEOPLE) as people:
        opened = [stack.enter_context(open_session()) for _ in range(PEOPLE)]
        return list(chain.from_iterable(people.map(use_session, opened, map(pauses, range(PEOPLE)))))


def gradio(port, folder):
    fetch(f"http://127.0.0.1:{port}/gradio_api/startup-events")
    sessions.gradio_click(port, 2, 0)
    with ThreadPoolExecutor(PEOPLE * CLICKS) as people:
        clicks = []
        for person, pause in enumerate(pauses(0, people=1)):
            time.sleep(pause)
            clicks.append(people.submit(sessions.gradio_click, port, 0, person))
        return [click.result() for click in clicks]


def streamlit(port, folder):
    """Streamlit merges a session's pending reruns, so each click here comes while another fragment runs."""

    def click(session, pauses):
        for pause in pauses[: CLICKS // 2]:
            time.sleep(pause)
            session.rerun("export")
            session.until("export begun")
            began = session.rerun("behind")
            yield session.until_finished("behind done") - began

    return together(lambda *both: list(click(*both)), lambda: sessions.streamlit_session(port))


def bokeh(port, folder):
    def click(session, pauses):
        return session.latencies("slow", lambda _: session.click("slow"), pauses)

    return together(click, lambda: sessions.bokeh_session(port, "bokeh_busy"))


def panel(port, folder):
    def change(session, pauses):
        return session.latencies("slow", lambda number: session.type(f"slow {number}"), pauses)

    return together(change, lambda: sessions.bokeh_session(port, "panel_busy"))


def dash(port, folder):
    """Each job has a process of its own, so there is no queue to fill."""
    fetch(f"http://127.0.0.1:{port}/_dash-layout")
    return [sessions.dash_job(port) for _ in range(CLICKS // 2)]


def jupyter(port, folder):
    with sessions.kernel_session(folder) as kernel, ThreadPoolExecutor(1) as listener:
        answers = [listener.submit(kernel.next_latency) for _ in range(PEOPLE * CLICKS)]
        for pause in pauses(0, people=1):
            time.sleep(pause)
            kernel.click("alone")
        return [answer.result() for answer in answers]


ROWS = {
    gradio: "callback reply",
    streamlit: "rerun streamlit_busy.py [behind]",
    bokeh: "callback slow",
    panel: "callback slow",
    dash: "callback long_job",
    jupyter: "callback alone",
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--mode", default="sample")
    parser.add_argument("frameworks", nargs="*", default=list(sessions.COMMANDS))
    options = parser.parse_args()
    print("| framework | clicks | client's p50 | tbprof's p50 | difference | in a queue |\n|---|---|---|---|---|---|")
    for client, route in ROWS.items():
        if client.__name__ in options.frameworks:
            with tempfile.TemporaryDirectory() as folder:
                seconds, run = sessions.use(client.__name__, options.mode, Path(folder), client, step=WORK)
                (row,) = (each for each in run.report()["routes"] if each["route"] == route)
            outside = statistics.median_low(seconds[1:])  # a report's percentiles leave out the first
            figures = [f"{outside * 1000:.0f} ms", f"{row['p50'] * 1000:.0f} ms", f"{row['p50'] / outside - 1:+.0%}"]
            cells = [client.__name__, str(row["count"]), *figures, f"{row['queue'] / row['total']:.0%}"]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
