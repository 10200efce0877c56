from support import PYTHON
from using import answer, errors, press, row

from tbprof.recording.load import load

COMMAND = [PYTHON, "gradio_app.py", "{port}"]
MOVED = "gradio", "process_events"
SLOW = "callback predict", "run_model"
UNITS = {
    "callback predict": (2, 2),
    "callback Store.look_up": (1, 1),
    "callback fetch": (1, 1),
    "callback tokens": (1, 3),
    "callback endless": (1, 0),
    "callback <lambda> at gradio_app.py:69": (1, 0),
    "callback fail": (1, 1),
    "callback reply": (1, 2),
}
IGNORED = r"^(GET|HEAD|POST) |\(gradio\)"
ANSWERS = [
    "loaded: empty",
    "predicted 1: 42",
    "predicted 2: 42",
    "direct: north",
    "async: fetched",
    "token 2: sent",
    "endless: on",
    "cancelled: now",
    "failed: no such region",
    "reply: to hello",
]
BRIEF = """
    import sys
    import gradio as gr
    from gradio_client import Client

    demo = gr.Interface(lambda text: text + "2", "text", "text", api_name="go", flagging_mode="never")
    _, url, _ = demo.launch(
        server_name="127.0.0.1", server_port=int(sys.argv[1]), prevent_thread_lock=True, quiet=True, ssr_mode=False
    )
    print(Client(url, verbose=False, analytics_enabled=False).predict("4", api_name="/go"))
"""


def visit(page, url):
    page.goto(url)
    yield answer(page, "loaded")
    for button, start in [
        *[("Go", "predicted 1"), ("Go", "predicted 2"), ("Direct", "direct"), ("Async", "async")],
        *[("Tokens", "token 2"), ("Endless", "endless"), ("Cancel", "cancelled"), ("Fail", "failed")],
    ]:
        yield press(page, button, start)
    page.get_by_placeholder("Ask").fill("hello")
    page.get_by_placeholder("Ask").press("Enter")
    yield answer(page, "reply")


def check(run, report):
    assert errors(report) == {"callback fail": 1}
    assert row(report, "callback endless")["streams"] == 1
    assert row(report, "callback tokens")["streams"] == 0
    # The queue's task begins in a request, and lasts as long as the server.
    queue = {call.label.route for call in load(run.recording).calls if call.function.name == "Queue.get_events"}
    assert queue == {""} or report["mode"] == "sample"
