"""A Jupyter kernel, whichever front end started it: each cell, and each message from a widget."""

from __future__ import annotations

import os
import time
from typing import Any

from tbprof.agent import journal, quiet
from tbprof.agent.integrations.integration import Integration
from tbprof.agent.patching import replaces
from tbprof.agent.work import callback_names, callbacks, one_at_a_time, queues, routes, unit
from tbprof.agent.work.unit import Unit
from tbprof.recording.writer import INTERRUPTED, RAISED

INTEGRATION = Integration("ipykernel", tested="6.29 to 7.4")

_MAX_CELLS = 1_000  # that have rows of their own, which leaves names for the callbacks of a long session
_WIDGET = callback_names.of_framework("widget")
_KERNEL = one_at_a_time.queue_for("the kernel")
_SURELY_IDLE = 500_000_000  # nanoseconds. Between one pending message and the next, a kernel takes far less
_MOST_CLIENTS = 100

_clock_offsets: dict[str, int] = {}  # by client: what to add to its dates to get our time of their arrival


class _Shell:
    """A thread that answers messages in turn. They wait inside ZeroMQ, which keeps no times.

    But each has the date at which its client sent it. The client's clock, and the time that a message takes to get
    here, are learnt from those that find the kernel idle.
    """

    def __init__(self) -> None:
        self.turns = one_at_a_time.OneAtATime(_KERNEL)
        self.running = self.busy_since = 0

    def admit(self, message: Unit, header: dict[str, Any]) -> None:
        is_idle = not self.running and message.begun - self.turns.free_since > _SURELY_IDLE
        arrival = self._arrival(header, message.begun, is_idle)
        if self.running or arrival < self.turns.free_since:
            message.arrived(max(arrival, self.busy_since), _KERNEL)
        else:
            self.busy_since = arrival
        self.turns.admit(message)
        self.running += 1
        message.state(self._note_end, bool)

    def _note_end(self, message: Unit, _: bool) -> None:
        self.running -= 1

    def _arrival(self, header: dict[str, Any], now: int, is_idle: bool) -> int:
        if not hasattr(header.get("date"), "timestamp"):
            if not is_idle:
                queues.say_unseen("a client of the kernel does not date its messages")
            return now
        sent, client = int(header["date"].timestamp() * 1e9), str(header.get("session"))
        if len(_clock_offsets) >= _MOST_CLIENTS:
            _clock_offsets.clear()
        known = _clock_offsets.get(client, quiet.now() - time.time_ns())  # until it shows otherwise, its clock is ours
        offset = _clock_offsets[client] = now - sent if is_idle else min(known, now - sent)
        return sent + offset


_shells: dict[int, _Shell] = {}  # by thread, as each subshell has one


def _admit(message: Unit, request: dict[str, Any]) -> None:
    _shells.setdefault(quiet.thread_ident(), _Shell()).admit(message, request.get("header", {}))


def _title(number: int | str) -> str:
    """Its number is the one that the notebook shows beside the cell."""
    return f"{os.path.basename(os.environ.get('JPY_SESSION_NAME', ''))} cell [{number}]".lstrip()


def _name(kernel: Any, silent: bool, store_history: bool) -> str:
    if silent or not store_history:
        return "rerun (front end)"
    number = kernel.shell.execution_count
    return f"rerun {_title(number if number <= _MAX_CELLS else f'over {_MAX_CELLS}')}"


def _outcome(reply: Any) -> int:
    if reply["status"] == "ok":
        return 0
    return INTERRUPTED if reply.get("ename") in ("KeyboardInterrupt", "CancelledError") else RAISED


@INTEGRATION.on_import("ipykernel.ipkernel")
def _cells(module: Any) -> None:
    original = module.IPythonKernel.do_execute

    @replaces(module.IPythonKernel, "do_execute")
    async def do_execute(
        self: Any, code: str, silent: bool, store_history: bool = True, *args: Any, **more: Any
    ) -> Any:
        name = INTEGRATION.ask(_name, self, silent, store_history)
        if name is None:
            return await original(self, code, silent, store_history, *args, **more)
        cell, flags = Unit(routes.named(routes.RERUN, name, routes.BY_SCRIPT), routes.BY_SCRIPT), INTERRUPTED
        INTEGRATION.ask(lambda: _admit(cell, self.get_parent("shell")))
        try:
            reply = await cell.awaited(original(self, code, silent, store_history, *args, **more))
            flags = INTEGRATION.ask(_outcome, reply) or 0
            return reply
        finally:
            cell.finish(flags)


def _note_file(path: str, number: int) -> None:
    if path not in callback_names.file_titles:
        callback_names.file_titles[path] = _title(number)
        journal.add("alias", path=path, name=_title(number))


@INTEGRATION.on_import("ipykernel.compiler")
def _files(module: Any) -> None:
    original = module.XCachingCompiler.get_code_name

    # A cell's code claims to be from a temporary file, which differs from kernel to kernel and is never written.
    @replaces(module.XCachingCompiler, "get_code_name")
    def get_code_name(self: Any, raw_code: str, code: str, number: int) -> Any:
        path = original(self, raw_code, code, number)
        INTEGRATION.ask(_note_file, path, number)
        return path


@INTEGRATION.on_import("comm.base_comm")
def _messages(module: Any) -> None:
    original = module.BaseComm.handle_msg

    @replaces(module.BaseComm, "handle_msg")
    def handle_msg(self: Any, msg: Any) -> Any:
        # Its own unit even while a cell awaits something, as that cell is not waiting for this.
        message, flags = callbacks.begin(_WIDGET), 0
        INTEGRATION.ask(_admit, message, msg)
        try:
            return message.run(original, self, msg)
        except BaseException as error:
            flags = unit.outcome(error)
            raise
        finally:
            message.finish(flags)
