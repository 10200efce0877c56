"""Runs C callables with nothing in between: no other thread, no signal handler and no garbage collection."""

from __future__ import annotations

import gc
from collections import deque
from collections.abc import Callable
from functools import partial
from itertools import chain, compress
from operator import methodcaller

from tbprof.agent import quiet

_call = methodcaller("__call__")


def in_one_go(*steps: Callable[[], object]) -> None:
    # One C loop over C callables never lets go of the GIL. The collector's switch is the program's, so reading it and
    # putting it back are steps of that loop too.
    was_on: list[bool] = []
    note_switch = partial(next, map(was_on.append, quiet.iterate(gc.isenabled, None)))
    try:
        deque(map(_call, chain((note_switch, gc.disable), steps, compress((gc.enable,), was_on))), maxlen=0)
    except BaseException:
        if was_on == [True]:
            gc.enable()
        raise
