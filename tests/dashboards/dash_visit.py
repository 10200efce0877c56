from support import PYTHON
from using import errors, press

COMMAND = [PYTHON, "dash_app.py", "{port}"]
MOVED = "dash", "_execute_callback"
UPDATE = "POST /_dash-update-component"
SLOW = f"{UPDATE} [slow_table]", "query_warehouse"
UNITS = {
    f"{UPDATE} [page home]": (1, 1),
    f"{UPDATE} [slow_table]": (2, 2),
    f"{UPDATE} [fetch]": (1, 1),
    f"{UPDATE} [update at dash_app.py:66]": (1, 1),
    f"{UPDATE} [update at dash_app.py:72]": (1, 1),
    f"{UPDATE} [long_job]": (1, 0),
    f"{UPDATE} [lost_job]": (1, 0),
    f"{UPDATE} [tokens]": (1, 0),
    "callback tokens": (1, 3),
    "callback long_job": (1, 1),
    "callback lost_job": (1, 1),
}
IGNORED = r"^GET |\[polling\]"
ANSWERS = [
    "table 1: 42",
    "table 2: 42",
    "async 1: fetched",
    "job 1: finished",
    "lost: handled",
    "left 1: updated",
    "right 1: updated",
    "token 2: sent",
]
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
    for button, start in [
        *[("Go", "table 1"), ("Go", "table 2"), ("Async", "async 1"), ("Job", "job 1"), ("Lost", "lost")],
        *[("Left", "left 1"), ("Right", "right 1"), ("Tokens", "token 2")],
    ]:
        yield press(page, button, start)


def check(run, report):
    assert errors(report) == {"callback lost_job": 1}
    assert report["routes"][-1]["route"] == "/_dash-update-component [polling]"
    selected = run.report(f"--route={UPDATE}").route_counts()
    assert set(selected) == {route for route in UNITS if UPDATE in route} | {f"{UPDATE} [polling]"}
