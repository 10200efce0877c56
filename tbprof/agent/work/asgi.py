"""Labels and times an ASGI request, from the call of the application until its last chunk has been sent."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Generator
from functools import partial
from types import CoroutineType, coroutine
from typing import Any

from tbprof.agent import labels, quiet
from tbprof.agent.work import unit
from tbprof.agent.work.unit import Unit
from tbprof.recording.writer import RAISED

Message = dict[str, Any]
Application = Callable[[Message, Any, Any], Awaitable[Any]]

_PROBE_NAME = unit.PROBE_HEADER.encode()


@coroutine
def labelled(activity: labels.Activity, awaitable: Awaitable[Any]) -> Generator[Any, Any, Any]:
    """Await `awaitable` with the label on during each of its steps, and off in between.

    Were the label simply left on, the coroutines around this one would start under one tag and resume under another,
    and yappi would lose track of them. Tasks and `asyncio.to_thread` copy the context, and the label with it.
    """
    steps: Any = awaitable if quiet.is_instance(awaitable, CoroutineType) else _awaiting(awaitable)
    send, throw = activity.visibly(partial(steps.send)), activity.visibly(partial(steps.throw))
    step, value = send, None
    while True:
        token = labels.enter(activity.tag)
        try:
            waiting_for = step(value)
        except StopIteration as stop:
            return stop.value
        finally:
            labels.leave(token)
            value = None
        try:
            step, value = send, (yield waiting_for)
        except BaseException as error:
            step, value = throw, error


async def _awaiting(awaitable: Awaitable[Any]) -> Any:
    return await awaitable


async def serve(application: Application, scope: Message, receive: Any, send: Any) -> Any:
    if scope["type"] != "http":
        return await application(scope, receive, send)
    probe = _PROBE_NAME in [name for name, _ in quiet.lookup(scope, "headers", ())]
    request = Unit(scope["method"], scope["path"], probe=probe)

    async def counting_send(message: Message) -> Any:
        kind = message["type"]
        if kind == "http.response.start":
            request.status = message["status"] if quiet.is_instance(message["status"], int) else 0
        elif kind == "http.response.body":
            request.count(quiet.lookup(message, "body", b""))
        sent = await send(message)
        if kind == "http.response.body" and not quiet.lookup(message, "more_body"):
            request.finish()
        return sent

    outer = unit.enter(request)
    try:
        return await labelled(request.activity, application(scope, receive, counting_send))
    except BaseException:
        request.finish(RAISED)
        raise
    finally:
        request.finish()
        try:
            unit.leave(outer)
        except ValueError:  # an abandoned coroutine, closed by the garbage collector in another context
            pass


def serve_once(application: Application, scope: Message, receive: Any, send: Any) -> Awaitable[Any]:
    """For middleware, which a hooked server or another layer of itself may be wrapping already."""
    request = unit.current()
    # A keep-alive connection can inherit the context of the request before, which has finished.
    if request is not None and (request.in_flight or request.activity.tag == labels.PROFILER):
        return application(scope, receive, send)
    return serve(application, scope, receive, send)
