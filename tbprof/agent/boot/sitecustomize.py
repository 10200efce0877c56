"""Starts the agent in every Python that inherits tbprof's PYTHONPATH.

Any interpreter may read this file, so it keeps to syntax that old ones accept, and does nothing on them.
"""

import os
import sys


def _start_agent(package):
    # type: (str) -> None
    # Until the engine has started, a signal would leave a file unclosed, or our traceback on the screen.
    signals = __import__("_signal")
    mask = signals.pthread_sigmask(signals.SIG_BLOCK, signals.valid_signals())
    begin = None
    before = set(sys.modules)
    cached_finders = set(sys.path_importer_cache)
    try:
        tbprof = type(sys)("tbprof")
        tbprof.__path__ = [package]
        sys.modules["tbprof"] = tbprof
        isolation = __import__("tbprof.agent.isolation", fromlist=["start"])
        begin = isolation.start(package, isolation)("tbprof.agent.startup").prepare()
    finally:
        # A second copy of threading would take itself for the first, and lose track of the main thread.
        for name in set(sys.modules) - before - {"threading"}:
            del sys.modules[name]
        for folder in set(sys.path_importer_cache) - cached_finders:
            del sys.path_importer_cache[folder]
        if begin is None:
            signals.pthread_sigmask(signals.SIG_SETMASK, mask)
    if begin:
        begin(mask)


def _in_main_interpreter():
    # type: () -> bool
    """A sub-interpreter reads this file too, but signals, forks and the engines belong to the whole process."""
    signals = __import__("_signal")
    try:
        # It checks who is asking before it checks the handler, so this changes nothing.
        signals.signal(signals.SIGINT, None)
    except TypeError:
        return True
    except ValueError:
        pass
    return False


def _boot():
    # type: () -> None
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if entry != here]
    # Python 2 empties a module once nothing refers to it.
    this = sys.modules.pop("sitecustomize")
    try:
        # When the program has none of its own, `site` expects exactly the ImportError that this raises.
        __import__("sitecustomize")
    finally:
        wanted = "TBPROF_AGENT" in os.environ and sys.version_info[:2] >= (3, 10) and not hasattr(sys, "_tbprof")
        if wanted and _in_main_interpreter():
            _start_agent(os.path.dirname(os.path.dirname(here)))
        del this


if __name__ == "sitecustomize":
    _boot()
