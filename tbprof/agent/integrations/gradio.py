"""Gradio: each event by its function, from the request that joins the queue until its last output is ready."""

from __future__ import annotations

from contextvars import ContextVar
from functools import cache, partial
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from tbprof.agent import quiet
from tbprof.agent.integrations.integration import Integration
from tbprof.agent.patching import replaces
from tbprof.agent.work import callback_names, callbacks, events, queues, routes, unit
from tbprof.agent.work.callback_names import Name
from tbprof.agent.work.queues import Queue
from tbprof.agent.work.unit import Unit
from tbprof.recording.writer import INTERRUPTED, LONG_LIVED

INTEGRATION = Integration("Gradio", tested="5.9 to 6.34")

callback_names.add_framework("gradio", apply="fn", example_clicked="fn", _submit_fn="fn", _stream_fn="fn")

# Set in the task of a queued event. A generator's event calls the function once for each output.
_variable: ContextVar[Unit | None] = ContextVar("tbprof.event", default=None)
_queued_event, _set = partial(_variable.get), partial(_variable.set)


def _name(listener: Any) -> Name:
    return callback_names.name_of(listener.fn) or callback_names.of_framework("gradio")


def _name_of_queued(batch: Any) -> Name | None:
    """A camera's or a microphone's event lasts as long as that is on, so each of its chunks is a unit."""
    listener = batch[0].fn
    return None if listener.connection == "stream" else _name(listener)


def _name_of_direct(listener: Any) -> Name | None:
    """The request that joins the queue first looks in the function's cache, which is no run of the function."""
    return None if listener.queue and hasattr(listener.fn, "cache") else _name(listener)


class _Joined(NamedTuple):
    moment: int
    request: events.Step | None
    limit: Queue  # whose slot it will hold
    is_full: bool  # if not, it waits only for the queue's next look at its events


_joined: WeakKeyDictionary[object, _Joined] = WeakKeyDictionary()
_ALL_EVENTS = Queue(queues.RUNNING_UNITS, "one of Gradio's workers", "worker", setting="launch(max_threads=...)")


@cache
def _limit(group: str, size: int) -> Queue:
    return Queue(queues.RUNNING_UNITS, f"Gradio's worker for {group}", "worker", size, "concurrency_limit")


def _note_joined(queue: Any, answer: tuple[Any, ...]) -> None:
    accepted, event_id = answer[:2]
    event = accepted and queue.event_ids_to_events.get(event_id)
    line = event and queue.event_queue_per_concurrency_id[event.concurrency_id]
    if not line or event not in line.queue[-1:]:  # refused, or answered from a cache
        return
    workers = len(queue.active_jobs)
    if line.concurrency_limit is not None and line.concurrency_limit < workers:
        # Listeners share a limit if they have the same function, whose id is then the key, or the same concurrency_id.
        group = _name(event.fn).text.removeprefix("callback ") if line.concurrency_id.isdigit() else line.concurrency_id
        limit, ahead = _limit(group, line.concurrency_limit), line.current_concurrency + len(line.queue) - 1
    else:
        limit, ahead = queues.sized(_ALL_EVENTS, workers), workers - queue.active_jobs.count(None) + len(queue) - 1
    _joined[event] = _Joined(quiet.now(), events.pass_on(), limit, ahead >= limit.size)


def _admit(running: Unit, batch: list[object]) -> None:
    """A batch is one unit, which stands for its middle event."""
    joined = _joined.get(batch[len(batch) // 2])
    if joined is not None:
        running.entry = joined.limit
        running.arrived(joined.moment, joined.limit if joined.is_full else None)
        events.claim(running, joined.request)


@INTEGRATION.on_import("gradio.queueing")
def _joining(module: Any) -> None:
    original = module.Queue.push

    @replaces(module.Queue, "push")
    async def push(self: Any, /, *args: Any, **keywords: Any) -> Any:
        result = await original(self, *args, **keywords)
        INTEGRATION.ask(_note_joined, self, result)
        return result


@INTEGRATION.on_import("gradio.queueing")
def _events(module: Any) -> None:
    original_events, original_call = module.Queue.process_events, module.route_utils.call_process_api

    @replaces(module.Queue, "process_events")
    async def process_events(self: Any, events: Any, *args: Any, **keywords: Any) -> Any:
        processing, name = original_events(self, events, *args, **keywords), INTEGRATION.ask(_name_of_queued, events)
        if name is None:
            return await processing
        event = callbacks.begin(name)
        INTEGRATION.ask(_admit, event, events)
        _set(event)
        try:
            return await event.awaited(processing)
        finally:
            event.finish(INTERRUPTED)  # if its last output has not ended it

    @replaces(module.route_utils, "call_process_api")
    async def call_process_api(app: Any, body: Any, gr_request: Any, fn: Any, *args: Any, **keywords: Any) -> Any:
        step, event = original_call(app, body, gr_request, fn, *args, **keywords), _queued_event()
        if event is None or not event.in_flight:
            name = INTEGRATION.ask(_name_of_direct, fn)
            return await (step if name is None else unit.call_async(routes.CALLBACK, name.text, name.rank, step))
        try:
            output = await step
        except Exception as error:
            _end(event, unit.outcome(error))
            raise
        if INTEGRATION.ask(dict.get, output, "is_generating"):
            event.flags |= LONG_LIVED  # until it shows that it has an end
        else:
            _end(event, 0)
        return output


def _end(event: Unit, flags: int) -> None:
    event.flags &= ~LONG_LIVED
    event.finish(flags)
