"""A session that `tbprof attach` has asked for. It lasts for as long as that tbprof holds its lock."""

from __future__ import annotations

from functools import cache, partial

from tbprof.agent import install, labels, native, patching
from tbprof.agent import session as sessions
from tbprof.agent.engines.engine import Settings
from tbprof.agent.integrations import greenlets
from tbprof.agent.process import privileges
from tbprof.agent.work import queues
from tbprof.recording import handshake, held_files


def _attached_session() -> sessions.Session | None:
    session = sessions.running
    return session if session is not None and "attached" in session.settings else None


def _stop_if_abandoned() -> None:
    if (session := _attached_session()) and handshake.is_abandoned(session.settings["recording"]):
        session.stop()


def _hold_files() -> None:
    if session := _attached_session():
        session.hold_files()
        held_files.hold(handshake.attachment_file(session.settings["recording"]))


@cache
def _install() -> None:
    install.chores.append(_stop_if_abandoned)
    privileges.watch(_hold_files)


def _trace_greenlets(_: object) -> None:
    if _attached_session():
        greenlets.resume()


def start(settings: Settings) -> None:
    """Call under PROFILER. One request can come twice, or late: by a debugger, and then by `sys.remote_exec`."""
    with sessions.switching:
        session = _attached_session()
        if session is not None and session.settings["recording"] == settings["recording"]:
            return
        if handshake.is_abandoned(settings["recording"]):
            return
        _stop_if_abandoned()
        sessions.start(settings)
        _install()
        queues.serving_since(1)  # long ago, so no request has waited for the server to start
    # A hub runs on the main thread, and only that thread can ask to hear of its greenlets.
    native.extension.try_on_main_thread(labels.untraced(partial(patching.notify, _trace_greenlets, None)))
