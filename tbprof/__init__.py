"""tbprof: a profiler for Python dashboard servers.

PYTEST_DONT_REWRITE: without this word, pytest warns if the package was imported before its plugin.
"""

TYPE_CHECKING = False  # importing typing would take longer than all the rest
if TYPE_CHECKING:
    from tbprof.block.profiler import Profiler, profile
    from tbprof.block.run import NotMeasured, Run
    from tbprof.notebook import load_ipython_extension
else:

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        value = globals()[name] = getattr(__import__(f"tbprof.{_HOMES[name]}", fromlist=[name]), name)
        return value


__all__ = ["NotMeasured", "Profiler", "Run", "load_ipython_extension", "profile"]
_HOMES = {
    "NotMeasured": "block.run",
    "Profiler": "block.profiler",
    "Run": "block.run",
    "load_ipython_extension": "notebook",
    "profile": "block.profiler",
}
