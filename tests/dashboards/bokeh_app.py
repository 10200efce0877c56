"""Callbacks for events and for changes, one that sets another off, and timed ones."""

import asyncio
import functools
import itertools
import time

from bokeh.io import curdoc
from bokeh.layouts import column
from bokeh.models import Button, Div, TextInput

document, text, clicks, ticks = curdoc(), Div(text="loaded: empty"), itertools.count(1), itertools.count(1)
field, timers = TextInput(title="Region"), []


def work(seconds=0.01):
    time.sleep(seconds)


def fetch_prices():
    work(0.6)
    return 42


def on_go():
    text.text = f"prices {next(clicks)}: {fetch_prices()}"


def audit(source, event):
    work()


class Filter:
    def changed(self, attr, old, new):
        work()
        text.text = f"region {new}: chosen"


def reset():
    field.value = "all"


def tick():
    work()
    if next(ticks) == 3:
        document.remove_periodic_callback(timers.pop())
        document.add_next_tick_callback(later)


async def later():
    await asyncio.to_thread(work)
    text.text = "ticked: thrice"


def start():
    timers.append(document.add_periodic_callback(tick, 100))


def fail():
    raise ValueError("no such region")


def button(label, *callbacks):
    made = Button(label=label)
    made.on_event("button_click", *callbacks)
    return made


work()
field.on_change("value", Filter().changed)
field.on_change("value", removed := lambda attr, old, new: work())
field.remove_on_change("value", removed)
go = button("Go", functools.partial(audit, "go"), on_go)
document.add_root(column(go, button("Reset", reset), button("Start", start), button("Fail", fail), field, text))
