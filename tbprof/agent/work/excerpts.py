"""Picks one block's figures out of the records of the session, which are about all threads and all blocks.

The recorder tells work apart by its tag. So a block works under twins: tags that mean the same routes to the session's
own recording, and that no other work bears while the block is open. An excerpt is what the journal says of those tags,
with functions and stacks numbered afresh, so that it is a recording in itself.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from tbprof.agent import journal, labels
from tbprof.agent.work import queries
from tbprof.agent.work.routes import Route

Fields = dict[str, Any]
Record = tuple[str, Fields]

# A session writes these once, and any excerpt may need them.
_DEFINITIONS = ("alias", "correction", "engine", "holder_stack", "note", "peer", "queue", "search_path", "user_code")
_NO_NODE = -1


class _Session:
    """What the journal has defined since it began. Only the stacks of twins are kept, as there can be millions."""

    def __init__(self) -> None:
        self.definitions: list[Record] = []
        self.functions: list[Any] = []
        self.nodes: dict[int, Any] = {}  # by number: the parent, function, tag and role
        self.sites: dict[int, Any] = {}
        self.node_count = 0
        self.excerpts: list[Excerpt] = []  # those that are open

    def learn(self, kind: str, fields: Fields) -> None:
        if kind in _DEFINITIONS:
            self.definitions.append((kind, fields))
        elif kind == "functions":
            self.functions += fields["rows"]
        elif kind == "stacks":
            if _twins:
                numbered = enumerate(fields["nodes"], self.node_count)
                self.nodes.update((number, node) for number, node in numbered if node[2] in _twins)
                self.sites.update((row[0], row[1:]) for row in fields.get("sites", ()) if row[0] in self.nodes)
            self.node_count += len(fields["nodes"])


_session = _Session()
_twins: dict[int, Route] = {}  # by tag
_spare: dict[Route, list[Route]] = defaultdict(list)  # by their originals. Using one again adds no stacks to the tree


def _listen(kind: str, fields: Fields) -> None:
    global _session
    if kind == "process":
        _session = _Session()
    _session.learn(kind, fields)
    for excerpt in _session.excerpts[:]:
        excerpt.take(kind, fields)


journal.listeners.append(_listen)


def borrow_twin(route: Route) -> Route:
    try:
        return _spare[route].pop()
    except IndexError:
        twin = route.twin()
        return _twins.setdefault(twin.tag, twin)


def return_twin(route: Route, twin: Route) -> None:
    """Call once a checkpoint has taken its figures."""
    _spare[route].append(twin)


def forget() -> list[Route]:
    """For a session that has stopped. Returns the twins, which no later one will use."""
    global _session
    twins = list(_twins.values())
    _session = _Session()
    _twins.clear()
    _spare.clear()
    return twins


class Excerpt:
    """Making one opens it."""

    def __init__(self, *, has_own_waits: bool) -> None:
        """`has_own_waits` is false where the journal gives the block's waits in queues to the unit around it."""
        self.routes: dict[int, Route] = {}  # by tag: what each twin that it has had means here
        self.following: set[int] = set()  # those that it has now
        self.statements: queries.Sums = {}
        self._has_own_waits = has_own_waits
        self._session = _session
        self._header = journal.header
        self._records: list[Record] = []
        self._function_numbers: dict[int, int] = {}  # from the session's numbers to those here
        self._node_numbers: dict[int, int] = {}
        self._nodes: list[tuple[Any, ...]] = []
        self._other_tags: set[int] = set()
        _session.excerpts.append(self)

    def follow(self, twin: Route, meaning: Route) -> None:
        self.routes[twin.tag] = meaning
        self.following.add(twin.tag)

    def add(self, kind: str, /, **fields: object) -> None:
        self._records.append((kind, fields))

    def _function(self, number: int) -> int:
        return self._function_numbers.setdefault(number, len(self._function_numbers))

    def _has(self, node: int) -> bool:
        return node in self._session.nodes and self._session.nodes[node][2] in self.following

    def _node(self, number: int) -> int:
        """Its callers from outside the block are left out."""
        new, node = [], number
        while node not in self._node_numbers and self._has(node):
            new.append(node)
            node = self._session.nodes[node][0]
        for node in reversed(new):
            parent, function, tag, role = self._session.nodes[node]
            self._node_numbers[node] = len(self._nodes)
            self._nodes.append((self._node_numbers.get(parent, _NO_NODE), self._function(function), tag, role))
        return self._node_numbers[number]

    def _own_rows(self, rows: Iterable[Any]) -> list[tuple[Any, ...]]:
        """Of rows that begin with a node."""
        return [(self._node(row[0]), *row[1:]) for row in rows if self._has(row[0])]

    def _take_stacks(self, fields: Fields) -> None:
        plain = {**fields, "nodes": (), "sites": (), "running": ()}
        self.add("stacks", **{name: self._own_rows(v) if isinstance(v, list) else v for name, v in plain.items()})

    def _take_calls(self, fields: Fields) -> None:
        places: dict[int, int] = {}
        rows = []
        for place, (role, tag, function, *figures, _) in enumerate(fields["rows"]):
            if tag in self.following:
                places[place] = len(places)
                rows.append((role, tag, self._function(function), *figures, 0))
        edges = [(places[a], places[b], *figures) for a, b, *figures in fields["edges"] if a in places and b in places]
        self.add("calls", **{**fields, "rows": rows, "edges": edges})

    def take(self, kind: str, fields: Fields) -> None:
        rows: list[Any] = []
        if kind == "stacks":
            self._take_stacks(fields)
        elif kind == "calls":
            self._take_calls(fields)
        elif kind == "kept_units":
            units = [unit for unit in fields["units"] if unit["tag"] in self.following]
            self.add(kind, **{**fields, "units": [{**unit, "rows": self._own_rows(unit["rows"])} for unit in units]})
        elif kind == "stalls":
            rows = self._own_rows(fields["rows"])
        elif kind == "gil_holders":
            rows = [row for row in fields["rows"] if row[0] in self.following]
            self._other_tags.update(row[2] for row in rows)
        elif kind == "holders" and self._has_own_waits:
            waiters = {route.route for route in list(self.routes.values())}
            rows = [row for row in fields["rows"] if row[1] in waiters]
        elif kind == "events":
            rows = [row for row in fields["rows"] if row[0] == "gc"]  # a collection stops every thread
        elif kind == "threads":
            rows = fields["rows"]
        if rows:
            self.add(kind, **{**fields, "rows": rows})

    def _activities(self) -> Iterable[Record]:
        for tag, route in self.routes.items():
            yield "activity", {"tag": tag, "kind": route.kind, "route": route.route, "unit": route.unit_kind}
        others = self._other_tags - self.routes.keys()
        for activity in labels.activities if others else ():
            if activity.tag in others:
                yield "activity", {"tag": activity.tag, "kind": activity.kind, "route": activity.route}

    def close(self, start: int) -> list[Record]:
        """The records of a process that began at `start`. Call after a checkpoint."""
        session = self._session
        session.excerpts.remove(self)
        sites = [(number, *session.sites[node]) for node, number in self._node_numbers.items() if node in session.sites]
        first_checkpoint = next((fields for kind, fields in self._records if kind == "stacks"), {})
        first_checkpoint.update(nodes=self._nodes, sites=sites)
        return [
            ("process", {**self._header, "time": start}),
            *session.definitions,
            *self._activities(),
            ("functions", {"rows": [session.functions[number] for number in self._function_numbers]}),
            *self._records,
            ("queries", queries.as_fields(self.statements)),
        ]
