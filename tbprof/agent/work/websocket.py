"""A WebSocket as units: the handshake is a request, and each message that comes in is a unit of its own."""

from __future__ import annotations

from collections.abc import Awaitable
from contextvars import ContextVar
from functools import partial
from typing import TypeVar

from tbprof.agent import labels, quiet
from tbprof.agent.work import http, one_at_a_time, queues, routes, unit
from tbprof.agent.work.inflow import Inflow
from tbprof.agent.work.unit import Unit
from tbprof.recording.writer import INTERRUPTED, LONG_LIVED

T = TypeVar("T")

SWITCHING_PROTOCOLS = 101
_EARLIER_MESSAGES = one_at_a_time.queue_for("its WebSocket")

_variable: ContextVar[Conversation | None] = ContextVar("tbprof.conversation", default=None)
current = partial(_variable.get)
_set, _without_prefix, _encode = partial(_variable.set), partial(str.removeprefix), partial(str.encode)


class Conversation:
    """Where the program asks for each message, a message's work lasts until it asks for the next."""

    def __init__(self, handshake: http.Exchange, descriptor: int) -> None:
        self.handshake = handshake
        self._inflow = Inflow(descriptor)
        self._messages = one_at_a_time.OneAtATime(_EARLIER_MESSAGES)
        self._running = [handshake.request]
        self._between: Unit | None = None
        self._message: Unit | None = None
        self._replies = 0

    async def served(self, handler: Awaitable[T]) -> T:
        """Await the handler of the whole connection, in a task that serves nothing else."""
        _set(self)
        flags = 0
        try:
            return await unit.stepped(handler, self._running)
        except BaseException as error:
            # A handler that sends on and on learns from an exception that its client has gone.
            flags = INTERRUPTED if self._replies > 1 else unit.outcome(error)
            raise
        finally:
            self._inflow.close()
            self.handshake.end(flags)
            self._end_message(flags)

    def accept(self) -> None:
        if self._between is None:
            request = self.handshake.request
            request.status = SWITCHING_PROTOCOLS
            http.name_if_answered(request)
            name = f"{http.WEBSOCKET} {_without_prefix(request.route.route, request.method + ' ')}"
            self._between = unit.Pause(routes.named(routes.MESSAGE, name, request.rank))
            self.handshake.end()
            self._inflow.open()
            self._switch_to(self._between)

    def begin_message(self, buffered: int = 0) -> Unit:
        """For a server that calls the program with each message. The caller finishes the unit.

        `buffered` is how many bytes the server has read beyond this message, if it tells.
        """
        self.accept()
        assert self._between is not None
        return self._from_its_arrival(Unit(self._between.route, self.handshake.request.rank, http.WEBSOCKET), buffered)

    @labels.untraced_method
    def _from_its_arrival(self, message: Unit, buffered: int) -> Unit:
        moment = self._inflow.arrival(buffered) or message.start
        self._messages.admit(message)
        message.arrived(max(moment, self._messages.free_since), queues.LOOP)
        message.arrived(moment, _EARLIER_MESSAGES)
        return message

    def received(self) -> None:
        self.listen()
        self._message = self.begin_message()
        self._switch_to(self._message)

    def sent(self, data: str | bytes | None) -> None:
        if self._message is not None and data is not None:
            self._message.size += quiet.length(_encode(data, "utf-8", "replace") if data.__class__ is str else data)
            self._replies += 1
            if self._replies > 1:  # it may be a subscription, whose handler never listens again
                self._message.flags |= LONG_LIVED

    def listen(self) -> None:
        if self._message is not None and self._between is not None:
            self._end_message(0)
            self._switch_to(self._between)

    def _end_message(self, flags: int) -> None:
        message, self._message = self._message, None
        if message is not None:
            if self._replies > 1 and not flags:
                message.flags &= ~LONG_LIVED
            self._replies = 0
            message.finish(flags)

    def _switch_to(self, running: Unit) -> None:
        self._running[0] = running
        running.enter()  # for the rest of this step, and for a task that only receives
