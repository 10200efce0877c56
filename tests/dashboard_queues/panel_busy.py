"""Changes that call `slow` wait for one another, after Panel's own delay. Those that call `free` are mended."""

import asyncio
import os
import time

import panel as pn

STEP = float(os.environ["STEP"])

text = pn.pane.Str("")  # only ever added to, as Panel may send several changes as one


def slow(event):
    time.sleep(STEP)
    text.object += f"{event.obj.placeholder} done "


def early(event):
    """Called while the page loads, when Panel sends each change from a later callback of its own."""
    time.sleep(STEP)
    text.object += f"{event.obj.placeholder} done "


def twice(event):
    """The first of its two updates shows both changes, so nobody waits for the pause between them."""
    time.sleep(STEP)
    text.object += "nearly "
    pn.state.curdoc.add_next_tick_callback(lambda: time.sleep(STEP))
    text.object += f"{event.obj.placeholder} done "


async def free(event):
    await asyncio.to_thread(time.sleep, 3 * STEP)
    text.object += f"{event.obj.placeholder} done "


def field(function, number):
    made = pn.widgets.TextInput(placeholder=f"{function.__name__} {number}")
    made.param.watch(function, "value")
    return made


fields = [field(function, number) for function in (slow, early, free) for number in range(1, 21)]
pn.Column(*fields, field(twice, 1), text).servable()
