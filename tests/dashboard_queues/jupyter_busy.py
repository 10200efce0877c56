"""A kernel's first cell. The client clicks `behind` while another cell runs, and `alone` while nothing does."""

import os
import time

import ipywidgets

STEP = float(os.environ["STEP"])


def behind(button):
    time.sleep(STEP / 5)


def alone(button):
    time.sleep(STEP)


buttons = {function: ipywidgets.Button() for function in (behind, alone)}
for function, button in buttons.items():
    button.on_click(function)
ids = {function.__name__: button.model_id for function, button in buttons.items()}
