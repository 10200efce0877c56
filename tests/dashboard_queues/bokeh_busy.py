"""Clicks on Slow wait for one another. A click on Locked waits for a timer that has the document. Free is mended."""

import asyncio
import os
import time

from bokeh.document import without_document_lock
from bokeh.io import curdoc
from bokeh.layouts import column
from bokeh.models import Button, Div

STEP = float(os.environ["STEP"])

document, text, answers = curdoc(), Div(), []


def answer(name):
    answers.append(name)
    text.text += f"{name} {answers.count(name)} done "


def slow():
    time.sleep(STEP)
    answer("slow")


async def refresh():
    await asyncio.sleep(3 * STEP)


def locked():
    answer("locked")


@without_document_lock
async def free():
    await asyncio.to_thread(time.sleep, 3 * STEP)
    document.add_next_tick_callback(lambda: answer("free"))


def button(name, callback):
    made = Button(name=name)
    made.on_event("button_click", callback)
    return made


buttons = [
    button("slow", slow),
    button("refresh", lambda: document.add_next_tick_callback(refresh)),
    button("locked", locked),
    button("free", lambda: document.add_next_tick_callback(free)),
]
document.add_root(column(*buttons, text))
