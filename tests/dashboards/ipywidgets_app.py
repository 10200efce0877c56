# %% A notebook for Voilà: clicks, observers, interact, and a callback that fails.
import itertools
import time

import ipywidgets as widgets
from IPython.display import display

text, clicks = widgets.HTML("loaded: empty"), itertools.count(1)
go, reset, fail = (widgets.Button(description=name) for name in ("Go", "Reset", "Fail"))
field = widgets.Text(description="Region", continuous_update=False)


def work(seconds=0.01):
    time.sleep(seconds)


def fetch_prices():
    work(1.5)
    return 42


# %%
@go.on_click
def on_go(button):
    text.value = f"prices {next(clicks)}: {fetch_prices()}"


def changed(change):
    work()
    text.value = f"region {change.new}: chosen"


def on_fail(button):
    text.value = "failing: now"
    raise ValueError("no such region")


def removed(change):
    work()


field.observe(changed, "value")
field.observe(removed, "value")
field.unobserve(removed, "value")
reset.on_click(lambda button: setattr(field, "value", "all"))
fail.on_click(on_fail)
work()
display(widgets.VBox([go, reset, fail, field, text]))


# %%
def plot(doubled):
    work()
    print(f"plot {doubled}: drawn")


# Made on a click. If a cell fills an Output widget, Voilà writes to the kernel's socket while it waits there for the
# cell's reply, and can miss that reply for ever.
def show_plot(button):
    area.children = [widgets.interactive(plot, doubled=False)]


show = widgets.Button(description="Plot")
show.on_click(show_plot)
area = widgets.VBox([show])
display(area)
