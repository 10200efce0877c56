"""Serves the HTML report on loopback, and keeps it up to date while its run is still going."""

import contextlib
import hashlib
import os
import socket
import sys
import threading
import time
import webbrowser
from collections.abc import Callable
from pathlib import Path
from typing import Any

from werkzeug.serving import BaseWSGIServer, WSGIRequestHandler, make_server
from werkzeug.wrappers import Request, Response

from tbprof.analysis.profile_analysis import Analysis
from tbprof.errors import UserError
from tbprof.recording import store
from tbprof.recording.load import load
from tbprof.recording.window import WHOLE, WindowRequest
from tbprof.render.html.page import as_json
from tbprof.render.html.report import report_data, report_page

HOST = "127.0.0.1"
_OWN_NAMES = (HOST, "localhost", "[::1]")
# Reloading takes processor time from the server that is being measured, so it rests this many times as long.
_REST = 4
_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff", "X-Frame-Options": "DENY"}


class Follower:
    """The page's data for one run, loaded again when a live recording has grown."""

    def __init__(self, run: Path, window: WindowRequest = WHOLE) -> None:
        self._window = window
        self._lock = threading.Lock()
        self._resting_until = 0.0
        # Given an output folder, stay with this run when a newer one begins.
        self._run = (store.recordings(run) or [run])[-1] if os.path.isdir(run) else run
        self._load(self._fingerprint())

    def _fingerprint(self) -> str:
        try:
            sizes = [(path.name, path.stat().st_size) for path in sorted(self._run.iterdir()) if path.is_file()]
        except OSError:
            sizes = []
        return hashlib.sha256(repr((sizes, store.is_live(self._run))).encode()).hexdigest()[:16]

    def _load(self, version: str) -> None:
        began = time.monotonic()
        self._data = report_data(Analysis(load(self._run, self._window)))
        self._version = version
        self._resting_until = time.monotonic() + _REST * (time.monotonic() - began)

    def latest(self) -> tuple[str, dict[str, Any]]:
        with self._lock:
            if self._data["live"] and (time.monotonic() >= self._resting_until or not store.is_live(self._run)):
                version = self._fingerprint()
                if version != self._version:
                    self._load(version)
            return self._version, self._data


def _is_own_host(host: str) -> bool:
    """A web page can point its own name at loopback, and only the Host header gives that away.

    Any port will do, as a tunnel may change it.
    """
    name, _, port = host.rpartition(":")
    return (name if port.isdecimal() else host).lower() in _OWN_NAMES


def _is_from_another_user(request: Request) -> bool:
    """Every user of the machine can reach loopback. Linux lists who owns the client's socket, even a tunnel's."""
    ports = [f"{int(request.environ[end]):04X}" for end in ("REMOTE_PORT", "SERVER_PORT")]
    trusted = ("0", str(os.getuid()), os.environ.get("SUDO_UID"))
    for table in ("/proc/net/tcp", "/proc/net/tcp6"):
        with contextlib.suppress(OSError), open(table) as rows:
            for _, own_end, other_end, _, _, _, _, user, *_ in map(str.split, rows):
                if [own_end[-4:], other_end[-4:]] == ports and user not in trusted:
                    return True
    return False


def _respond(request: Request, follower: Follower) -> Response:
    if _is_from_another_user(request):
        return Response("tbprof view answers only to the user who started it.\n", 403)
    if not _is_own_host(request.headers.get("Host", "")):
        return Response("tbprof view answers only to localhost and 127.0.0.1.\n", 403)
    if request.method not in ("GET", "HEAD"):
        return Response("tbprof view is read-only.\n", 405, {"Allow": "GET, HEAD"})
    if request.path not in ("/", "/data.json"):
        return Response("The report is at /.\n", 404)
    try:
        version, data = follower.latest()
    except UserError as error:
        return Response(f"{error}\n".encode("utf-8", "backslashreplace"), 500)
    if request.path == "/":
        return Response(report_page(data, version), mimetype="text/html")
    if request.args.get("after") == version:
        return Response(status=204)
    return Response(as_json({**data, "version": version}), mimetype="application/json")


class _QuietHandler(WSGIRequestHandler):
    def log(self, type: str, message: str, *args: Any) -> None:
        """A page that follows a run asks every second."""


def listen(run: Path, port: int, window: WindowRequest = WHOLE) -> BaseWSGIServer:
    follower = Follower(run, window)

    def application(environ: dict[str, Any], start_response: Callable[..., Any]) -> Any:
        response = _respond(Request(environ), follower)
        response.headers.update(_HEADERS)
        return response(environ, start_response)

    try:
        # Bound here, because werkzeug prints its own advice and exits when a port is taken.
        with socket.create_server((HOST, port)) as listener:
            bound = listener.getsockname()[1]
            return make_server(HOST, bound, application, True, request_handler=_QuietHandler, fd=listener.fileno())
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else str(error)
        raise UserError(f"cannot listen on port {port}: {reason}. Give another --port, or 0 for any.") from error


def open_browser(url: str) -> None:
    """Without a display, webbrowser would start a text browser, which takes the terminal and runs no scripts."""
    if sys.platform == "darwin" or any(map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY"))):
        # In a thread, as webbrowser waits for some browsers to exit.
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
