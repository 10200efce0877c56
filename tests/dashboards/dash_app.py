"""Pages, and callbacks that are plain, decorated, async, generators, failing, in the background, or of one name."""

import asyncio
import functools
import sys
import time

import dash
import diskcache
from dash import Input, Output, callback, html
from using import release

HAS_ASYNC, HAS_GENERATORS = release("dash") >= (3, 1), hasattr(dash, "LocalSharedStorage")
app = dash.Dash(
    __name__,
    use_pages=True,
    pages_folder="",
    background_callback_manager=dash.DiskcacheManager(diskcache.Cache("jobs")),
    **({"shared_storage": dash.LocalSharedStorage} if HAS_GENERATORS else {}),
)


def work(seconds=0.01):
    time.sleep(seconds)


def query_warehouse():
    work(0.6)
    return 42


def on_click(name, **options):
    return callback(Output(f"{name}-text", "children"), Input(name, "n_clicks"), prevent_initial_call=True, **options)


def logged(function):
    @functools.wraps(function)
    def wrapper(*args):
        return function(*args)

    return wrapper


@on_click("Go")
@logged
def slow_table(clicks):
    return f"table {clicks}: {query_warehouse()}"


@on_click("Job", background=True, interval=100)
def long_job(clicks):
    work(0.3)
    return f"job {clicks}: finished"


@on_click("Left")
def update(clicks):
    work()
    return f"left {clicks}: updated"


@on_click("Right")
def update(clicks):  # noqa: F811
    work()
    return f"right {clicks}: updated"


if HAS_ASYNC:

    @on_click("Async")
    async def fetch(clicks):
        await asyncio.to_thread(work)
        return f"async {clicks}: fetched"

    @on_click("Lost", background=True, interval=100, on_error=lambda error: "lost: handled")
    async def lost_job(clicks):
        work()
        raise ValueError("no such region")


if HAS_GENERATORS:

    @on_click("Tokens", running=[(Output("Tokens", "disabled"), True, False)])
    async def tokens(clicks):
        for number in range(3):
            work()
            yield f"token {number}: sent"


def home():
    work()
    names = ["Go", "Async", "Job", "Lost", "Left", "Right", "Tokens"]
    return [html.Div([html.Button(name, id=name), html.Div(id=f"{name}-text")]) for name in names]


dash.register_page("home", path="/", layout=home)
app.config.suppress_callback_exceptions = True
app.run(host="127.0.0.1", port=int(sys.argv[1]), **({"dev_tools_disable_version_check": True} if HAS_ASYNC else {}))
