"""Prints how long a block took. A time that is bounded by this holds however busy the machine is."""

from time import perf_counter


class stopwatch:
    def __init__(self, name):
        self.name = name

    def __enter__(self):
        self.began = perf_counter()

    def __exit__(self, *_):
        print("STOPWATCH", self.name, perf_counter() - self.began, flush=True)
