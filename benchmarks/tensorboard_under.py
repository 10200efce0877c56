"""Real TensorBoard under one of the other profilers: `tensorboard_under.py PROFILER [TensorBoard's flags]`.

It gains one route, /load, which reads the logs afresh, so that loading can be timed again and again in one process.
"""

import atexit
import contextlib
import gc
import socketserver
import sys

MONITORING = hasattr(sys, "monitoring")


def around_each_request(profiling):
    """For profilers that follow one thread only. TensorBoard starts a thread for each request."""
    serve = socketserver.ThreadingMixIn.process_request_thread

    def profiled(*arguments):
        with profiling():
            serve(*arguments)

    socketserver.ThreadingMixIn.process_request_thread = profiled


def recipe(builtins=False):
    import yappi

    yappi.set_clock_type("wall")
    yappi.start(builtins=builtins)
    atexit.register(lambda: yappi.convert2pstats(yappi.get_func_stats()).dump_stats("profile.pstats"))


def cprofile():
    import cProfile

    if MONITORING:
        globals()["kept"] = cProfile.Profile().__enter__()
    else:
        around_each_request(cProfile.Profile)


def pyinstrument():
    import pyinstrument

    around_each_request(lambda: pyinstrument.Profiler(async_mode="disabled"))


def empty():
    import empty_hook

    if not MONITORING:
        around_each_request(lambda: contextlib.nullcontext(empty_hook.hook_thread()))
        return
    names = ("PY_START", "PY_RESUME", "PY_THROW", "PY_RETURN", "PY_YIELD", "PY_UNWIND", "CALL", "C_RETURN", "C_RAISE")
    events = [getattr(sys.monitoring.events, name) for name in names]
    sys.monitoring.use_tool_id(4, "empty")
    for event in events:
        sys.monitoring.register_callback(4, event, empty_hook.callback)
    sys.monitoring.set_events(4, sum(events))


def drop_evidence():
    """Under tbprof: keep no account of any request, so no split of its time and no slow one, and time no collection."""
    engine = sys._tbprof.running_session().engine
    accounts = type(engine).start.__globals__["accounts"]
    accounts.begin, accounts.rename, accounts.end = int, lambda account, tag: tag, lambda *_: ()
    gc.callbacks.remove(engine._tracer.note_collection)


def add_loading_route():
    from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
    from tensorboard.plugins.core.core_plugin import CorePlugin

    routes = CorePlugin.get_plugin_apps

    def with_loading(plugin):
        def load(environ, start_response):
            EventAccumulator(environ["QUERY_STRING"]).Reload()
            start_response("200 OK", [("Content-Length", "0"), ("Content-Type", "text/plain"), NO_SNIFFING])
            return [b""]

        return {**routes(plugin), "/load": load}

    CorePlugin.get_plugin_apps = with_loading


NO_SNIFFING = ("X-Content-Type-Options", "nosniff")
PROFILERS = {
    "none": lambda: None,
    "recipe": recipe,
    "yappi": lambda: recipe(builtins=True),
    "cProfile": cprofile,
    "pyinstrument": pyinstrument,
    "empty": empty,
    "no evidence": drop_evidence,
}

if __name__ == "__main__":
    sys.path.append("..")  # where overhead.py builds the empty hook
    PROFILERS[sys.argv.pop(1)]()
    add_loading_route()
    from tensorboard import main

    main.run_main()
