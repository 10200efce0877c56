from bokeh_visit import SERVE
from using import answer, errors, press

COMMAND = ["panel", "serve", "panel_app.py", *SERVE]
MOVED = "panel", "_exec_callback"
SLOW = "callback view", "fetch_prices"
UNITS = {
    "GET /panel_app": (1, 5),
    "callback loaded": (1, 1),
    "callback view": (2, 2),
    "callback add_item": (1, 2),
    "callback Pager.view": (1, 1),
    "callback fetch": (1, 1),
    "callback stream": (2, 3),
    "callback label": (1, 1),
    "callback caption": (1, 1),
    "callback <lambda> at panel_app.py:92": (1, 0),
    "callback tick": (3, 3),
}
IGNORED = r"^GET (?!/panel_app$)|^WS |\(bokeh\)"
ANSWERS = [
    "loaded: empty",
    "prices 1: 42",
    "prices 2: 42",
    "basket 1: saved",
    "async: fetched",
    "token 2: sent",
    "label 1: drawn",
    "page 1: shown",
    "tick 3: counted",
]
BRIEF = """
    import asyncio
    import panel as pn

    async def main():
        ticked = asyncio.Event()
        pn.state.add_periodic_callback(lambda: (print(42), ticked.set()), 10, count=1)
        await ticked.wait()

    asyncio.run(main())
"""


def visit(page, url):
    page.goto(f"{url}/panel_app")
    yield answer(page, "loaded")
    for button, start in [
        *[("Go", "prices 1"), ("Go", "prices 2"), ("Add", "basket 1"), ("Async", "async"), ("Tokens", "token 2")],
        *[("Clicked", "label 1"), ("Turn", "page 1"), ("Start", "tick 3")],
    ]:
        yield press(page, button, start)


def check(run, report):
    assert errors(report) == {}
