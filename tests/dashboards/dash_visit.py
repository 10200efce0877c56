from support import PYTHON
from using import errors, press, release

COMMAND = [PYTHON, "dash_app.py", "{port}"]
MOVED = "dash", "_execute_callback|dispatch"
UPDATE = "POST /_dash-update-component"
SLOW = f"{UPDATE} [slow_table]", "query_warehouse"
UNITS = {
    f"{UPDATE} [page home]": (1, 1),
    f"{UPDATE} [slow_table]": (2, 2),
    f"{UPDATE} [update at dash_app.py:56]": (1, 1),
    f"{UPDATE} [update at dash_app.py:62]": (1, 1),
    f"{UPDATE} [long_job]": (1, 0),
    "callback long_job": (1, 1),
}
IGNORED = r"^GET |\[polling\]"
CLICKS = [
    ("Go", "table 1: 42"),
    ("Go", "table 2: 42"),
    ("Job", "job 1: finished"),
    ("Left", "left 1: updated"),
    ("Right", "right 1: updated"),
]
ERRORS = {}
if release("dash") >= (3, 1):
    UNITS |= {f"{UPDATE} [fetch]": (1, 1), f"{UPDATE} [lost_job]": (1, 0), "callback lost_job": (1, 1)}
    CLICKS += [("Async", "async 1: fetched"), ("Lost", "lost: handled")]
    ERRORS = {"callback lost_job": 1}
if release("dash") >= (4, 5):
    UNITS |= {f"{UPDATE} [tokens]": (1, 0), "callback tokens": (1, 3)}
    CLICKS += [("Tokens", "token 2: sent")]
ANSWERS = [text for _, text in CLICKS]
BRIEF = """
    from dash import Dash, Input, Output, html

    app = Dash("brief")
    app.layout = html.Div(id="a")
    app.callback(Output("a", "title"), Input("a", "n_clicks"))(lambda clicks: clicks * 2)
    body = {"output": "a.title", "outputs": {"id": "a", "property": "title"}}
    body["inputs"] = [{"id": "a", "property": "n_clicks", "value": 21}]
    print(app.server.test_client().post("/_dash-update-component", json=body).json["response"]["a"]["title"])
"""


def visit(page, url):
    page.goto(url)
    for button, text in CLICKS:
        yield press(page, button, text.partition(":")[0])
    # A page that is closed before the end of a stream sends one more request, to cancel it.
    page.wait_for_selector("#Tokens:enabled")


def check(run, report):
    assert errors(report) == ERRORS
    assert report["routes"][-1]["route"] == "/_dash-update-component [polling]"
    selected = run.report(f"--route={UPDATE}").route_counts()
    assert set(selected) == {route for route in UNITS if UPDATE in route} | {f"{UPDATE} [polling]"}
