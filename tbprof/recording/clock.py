"""The clock of every recording, as it is whatever the program does to the `time` module.

freezegun replaces the functions of `time`, and each global of any module that refers to one, perhaps before this file
is imported. A builtin module can be made anew, though, and a `partial` hides what it holds.
"""

import _imp
import time
from collections.abc import Callable
from functools import partial

assert time.__spec__ is not None
_time = _imp.create_builtin(time.__spec__)
_imp.exec_builtin(_time)

monotonic_ns: Callable[[], int] = partial(_time.monotonic_ns)
time_ns: Callable[[], int] = partial(_time.time_ns)
monotonic: Callable[[], float] = partial(_time.monotonic)
epoch: Callable[[], float] = partial(_time.time)
sleep: Callable[[float], None] = partial(_time.sleep)
