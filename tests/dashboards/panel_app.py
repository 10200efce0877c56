"""Functions that are bound, depended on, watched, async, generators, periodic, or run once the page has loaded."""

import asyncio
import time

import panel as pn
import param

text = pn.pane.Str("")
go, add, wait, tokens, start, clicked, turn = (
    pn.widgets.Button(name=name) for name in ("Go", "Add", "Async", "Tokens", "Start", "Clicked", "Turn")
)


def work(seconds=0.01):
    time.sleep(seconds)


def fetch_prices(clicks):
    work(1.5 if clicks else 0.01)
    return 42


def view(clicks):
    return f"prices {clicks}: {fetch_prices(clicks)}"


class Basket(param.Parameterized):
    items = param.Integer(0)

    @param.depends("items", watch=True)
    def save(self):
        work()

    @param.depends("items")
    def summary(self):
        work()
        return f"basket {self.items}: saved"


class Pager(param.Parameterized):
    page = param.Integer(0)

    @param.depends("page")
    def view(self):
        work()
        return f"page {self.page}: shown"


basket, pager = Basket(), Pager()
turn.link(pager, clicks="page")


@pn.depends(add, watch=True)
def add_item(_):
    basket.items += 1


async def fetch(event):
    await asyncio.to_thread(work)
    text.object = "async: fetched"


async def stream(clicks):
    for number in range(3 if clicks else 0):
        await asyncio.to_thread(work)
        yield f"token {number}: sent"


def label(clicks):
    work()
    return f"label {clicks}: drawn"


def caption(clicks):
    work()
    return f"caption {clicks}: piped"


def tick():
    work()
    text.object = f"tick {timer.counter}: counted"


def loaded():
    work()
    text.object = "loaded: empty"


timer = pn.state.add_periodic_callback(tick, 100, count=3, start=False)
wait.on_click(fetch)
start.on_click(lambda event: timer.start())
pn.state.onload(loaded)
pn.Column(
    pn.Row(go, add, wait, tokens, start, clicked, turn),
    text,
    pn.bind(view, go.param.clicks),
    basket.summary,
    pager.view,
    pn.bind(stream, tokens.param.clicks),
    pn.pane.Str(pn.bind(label, clicked.param.clicks)),
    pn.pane.Str(clicked.param.clicks.rx.pipe(caption)),
).servable()
