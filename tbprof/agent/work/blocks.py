"""A block of the program's, as a unit whose own figures can be read as soon as it ends.

Inside another unit, such as a request or a block, it is also a part of that one, which loses nothing by it.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from tbprof.agent import accounts, journal, labels, native
from tbprof.agent.work import excerpts, queries, routes, unit
from tbprof.agent.work.excerpts import Excerpt
from tbprof.agent.work.queues import Queue
from tbprof.agent.work.routes import Route
from tbprof.agent.work.unit import Unit


def _open_blocks(block: Any) -> Iterator[tuple[Block, Excerpt]]:
    """`block` and those around it, as far as they are open."""
    while block is not None:
        if (excerpt := block.excerpt) is not None:
            yield block, excerpt
        block = block.around


def _innermost_open(block: Any) -> Block | None:
    return next((each for each, _ in _open_blocks(block)), None)


class Block(Unit):
    """Make it under PROFILER, in a session whose engine keeps accounts."""

    __slots__ = ("_borrowed", "around", "excerpt", "own_route", "whole")

    def __init__(self, route: Route) -> None:
        running = unit.current()
        self.whole = whole = running if running is not None and running.has_account else None  # it is a part of this
        self.around = _innermost_open(unit.latest_block())
        self.own_route = route
        self.excerpt: Excerpt | None = Excerpt(has_own_waits=whole is None)
        self._borrowed: dict[Route, Route] = {}  # twins, by their originals
        if whole is None:
            super().__init__(route, routes.FINAL, block=self)
        else:
            super().__init__(whole.route, whole.rank, whole.method, block=self)
            native.extension.nest_account(self.account, whole.account)
        self.excerpt.add("threads", rows=[(self._thread, self.role)])

    def _meaning(self, route: Route) -> Route:
        """Its excerpt goes by its own name, where the session's recording has that of the whole."""
        return self.own_route if route is self.route else route

    def tag_for(self, route: Route) -> int:
        """The tag for work on `route` inside this block: its own, or a request to a server that it started."""
        block = _innermost_open(self)
        if block is None:
            return route.tag
        if route not in block._borrowed:
            token = labels.enter(labels.PROFILER)
            twin = block._borrowed[route] = excerpts.borrow_twin(route)
            for each, excerpt in _open_blocks(block):
                excerpt.follow(twin, each._meaning(route))
            labels.leave(token)
        return block._borrowed[route].tag

    def move_to(self, route: Route) -> None:
        """A framework names its request, from inside the block."""
        if self.whole is not None and route is not self.route:
            self.whole.rank = self.rank
            self.whole.move_to(route)
            self._borrowed[self.route].note_served(route.route)
            super().move_to(route)

    def waited(self, queue: Queue, start: int, end: int, time: int) -> None:
        super().waited(queue, start, end, time)
        if self.whole is not None:
            self.whole.waited(queue, start, end, time)

    def report(self, ended: Unit, row: Any) -> None:
        """`ended` is this block, or a unit that began inside it. `row` is for journal.add_request."""
        whole = self.whole if ended is self else None
        is_handed_on = whole is not None and whole.in_flight
        for block, excerpt in _open_blocks(self):
            name = block._meaning(ended.route).route
            if block is ended or whole is None:
                (thread, role, _, *facts), *figures = row
                for fields in journal.unit_records([((thread, role, name, *facts), *figures)]):
                    excerpt.add("requests", **fields)
            if block is ended or not is_handed_on:
                queries.copy_to(excerpt.statements, name, ended)
        if whole is None:
            journal.add_request(row)
        elif is_handed_on:
            queries.hand_on(ended, whole)

    def let_go_of_units(self) -> None:
        """Call after `finish`. What longer-lived units have done so far stays in the block. They go on without it."""
        for other in unit.all_in_flight():
            for block, excerpt in _open_blocks(other.block):
                if block is self:
                    queries.copy_to(excerpt.statements, self._meaning(other.route).route, other)
            if other.block is self:
                other.block = self.around
                other.account = accounts.rename(other.account, other.tag())

    def close(self) -> list[excerpts.Record]:
        """Call after a checkpoint."""
        own, self.excerpt, self.whole = self.excerpt, None, None
        for route, twin in self._borrowed.items():
            for _, excerpt in _open_blocks(self):
                excerpt.following.discard(twin.tag)
            excerpts.return_twin(route, twin)
        return own.close(self.start) if own else []
