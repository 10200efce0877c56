"""What code outside the agent may ask of it. The agent is hidden from sys.modules, so this is kept at `sys._tbprof`."""

from __future__ import annotations

from functools import partial

from tbprof.agent import VERSION, attached, blocks, journal, labels, native
from tbprof.agent import session as sessions
from tbprof.agent.engines.engine import Settings
from tbprof.agent.session import Session
from tbprof.agent.work import asgi, wsgi

version = VERSION
Visit = blocks.Visit
row_of = native.extension.row_of
program_time = partial(native.load_file("tbprof.agent._statements", native.extension.__file__).clock)
serve_wsgi = wsgi.serve_once
serve_asgi = asgi.serve_once
enter_profiler_work = partial(labels.enter, labels.PROFILER)
leave_profiler_work = labels.leave


def start(settings: Settings) -> Session:
    """Begin to record a program that is running, from any thread. End with the session's `stop`.

    Raises ImportError, with the remedy, if the engine cannot run here or another session is running.
    """
    token = labels.enter(labels.PROFILER)
    try:
        return sessions.start(settings)
    finally:
        labels.leave(token)


def attach(settings: Settings) -> None:
    """`start`, for as long as the `tbprof attach` that gave these settings lives."""
    token = labels.enter(labels.PROFILER)
    try:
        attached.start(settings)
    finally:
        labels.leave(token)


def running_session() -> Session | None:
    return sessions.running


def takes_events() -> bool:
    """Whether tbprof.profiler's markers go into a recording."""
    session = sessions.running
    return session is not None and bool(session.settings["recording"] and session.settings["labels"])


def add_event(row: journal.Row) -> None:
    journal.add_event(row)
