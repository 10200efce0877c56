"""Builtins that leave no trace in the profile.

Profile hooks hear of a C function only when bytecode calls it directly. Behind `partial` it is silent and cheaper, so
agent code on the program's threads calls these, or else works under `labels.PROFILER`.
"""

import _thread
import builtins
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from tbprof.recording import clock

now = clock.monotonic_ns
thread_id = partial(_thread.get_native_id)
thread_ident = partial(_thread.get_ident)
get_frame = partial(sys._getframe)
length = partial(builtins.len)
has_attribute = partial(builtins.hasattr)
is_instance = partial(builtins.isinstance)
iterate = partial(builtins.iter)
advance = partial(builtins.next)
lookup: Callable[..., Any] = partial(dict.get)
starts_with = partial(str.startswith)
