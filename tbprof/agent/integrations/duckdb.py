"""DuckDB: the statements of its connections and relations, and their fetches."""

from __future__ import annotations

import re
from _weakref import ref
from functools import partial
from types import ModuleType
from typing import Any

from tbprof.agent.integrations.statements import hooks
from tbprof.agent.integrations.statements.shaping import shape
from tbprof.agent.patching import assign
from tbprof.recording.masking.sql.shapes import Shape
from tbprof.recording.masking.sql.tokens import DUCKDB

INTEGRATION = hooks.Database("DuckDB", tested="1.4 and 2.0")

_IN_PARTS = {"fetchone", "fetchmany", "fetch_df_chunk"}
_FETCHES = {
    *_IN_PARTS,
    *("fetchall", "fetchnumpy", "fetchdf", "fetch_df", "df", "to_df", "pl", "torch", "tf", "arrow", "_result_as_arrow"),
    *("fetch_arrow_table", "to_arrow_table", "arrow_table", "fetch_record_batch", "fetch_arrow_reader", "arrow_reader"),
    *("to_box", "drain", "record_batch", "__arrow_c_stream__"),
}
_RENDERS = {"__str__", "__repr__"}  # only the first of these runs the relation, which then keeps the text
_PICKS_A_COLUMN = {"__getitem__", "__getattr__"}
_RUNS_A_RELATION = {
    *_FETCHES,
    *("execute", "show", "create", "to_table", "insert_into", "to_csv", "write_csv", "to_parquet", "write_parquet"),
    *("insert", "update", "__len__", "shape"),
}
_TAKES_SQL = {"sql", "query", "from_query"}
_SOURCES = {"table", "view", "values", "table_function", "read_csv", "read_json", "read_parquet"}
_SOURCES |= {"from_csv_auto", "from_parquet", "from_df", "from_arrow"}
# What DuckDB 2 puts around a statement that reads data frames. It would push the user's own words off the screen.
_AROUND_FRAMES = re.compile(
    r'WITH (?:\S+ AS NOT MATERIALIZED \( SELECT \* FROM "__duckdb_source_\?" \),? )+'
    r'SELECT \* FROM \( (.*) \) AS "unnamed_relation_\?"'
)


class _Plan:
    """What is known of one of DuckDB 1's relations, which runs only when its rows are wanted."""

    def __init__(self, relation: Any, shape: Shape, time: int) -> None:
        self.shape, self.time, self.is_being_read, self.is_rendered = shape, time, False, False
        self._until_dropped = ref(relation, partial(_plans.pop, id(relation)))
        _plans[id(relation)] = self


_plans: dict[int, _Plan] = {}


def _made(name: str, connection: Any, text: Any, relation: Any, time: int, failed: bool) -> None:
    made = shape(_text(connection, text), DUCKDB, failed) if name in _TAKES_SQL else Shape(f"{name}(?)")
    if relation is None:  # it was no query, and has run
        hooks.count(made, None, time)
    else:
        _Plan(relation, made, time)


def _used(name: str, relation: Any, argument: Any, result: Any, time: int, failed: bool) -> None:
    plan = _plans.get(id(relation))
    if plan is None or (failed and name in _PICKS_A_COLUMN):  # as when a library asks hasattr()
        return
    if plan.is_being_read and name in _FETCHES:
        hooks.fetched(relation, time, result)
    elif name in _RUNS_A_RELATION or (name in _RENDERS and not plan.is_rendered):
        hooks.count(plan.shape, relation, plan.time + time)
        plan.time, plan.is_rendered = 0, plan.is_rendered or name in _RENDERS
    elif type(result) is type(relation) and result is not relation:
        step = "project" if name in _PICKS_A_COLUMN else name
        _Plan(result, plan.shape._replace(text=f"{plan.shape.text[:1000]} |> {step}(?)"), plan.time + time)
        plan.time = 0
    plan.is_being_read = name == "execute" or name in _IN_PARTS


def _submitted(connection: Any, text: Any, result: Any, time: int, failed: bool) -> None:
    submitted = shape(_text(connection, text), DUCKDB, failed)
    if wrapped := _AROUND_FRAMES.fullmatch(submitted.text):
        submitted = submitted._replace(text=wrapped[1])
    hooks.count(submitted, connection if result is None else result, time)


def _text(connection: Any, statement: Any) -> Any:
    return statement.query if type(statement).__name__ == "Statement" else statement


def _compiled(owner: Any, names: Any) -> list[str]:
    members = vars(owner)
    return [name for name in names if callable(members.get(name)) and not hasattr(members[name], "__code__")]


def _probe(owner: Any, names: Any, listener: Any) -> None:
    hooks.probe(owner, {name: INTEGRATION.guarded(partial(listener, name)) for name in _compiled(owner, names)})


def _probe_relations(relation: type) -> None:
    special = {*_RENDERS, *_PICKS_A_COLUMN, *_RUNS_A_RELATION}
    _probe(relation, [name for name in vars(relation) if not name.startswith("_") or name in special], _used)

    def used_shape(module: Any, owner: Any, result: Any, time: int, failed: bool) -> None:
        _used("shape", owner, None, result, time, failed)

    # Only a type's method or a module's function can be probed, and `shape` is a property.
    getters: Any = ModuleType("duckdb")
    getters.shape = vars(relation)["shape"].fget
    hooks.probe(getters, {"shape": INTEGRATION.guarded(used_shape)})
    assign(relation, "shape", property(getters.shape, doc=vars(relation)["shape"].__doc__))


@INTEGRATION.on_import("duckdb")
def _connections(module: Any) -> None:
    connection, relation = module.DuckDBPyConnection, module.DuckDBPyRelation
    one, many = (INTEGRATION.listener(DUCKDB, many=many, text_of=_text) for many in (False, True))
    statements: dict[str, Any] = {"execute": one, "executemany": many, **INTEGRATION.transaction_listeners()}
    hooks.check_compiled(connection, statements)
    # DuckDB 2 builds its relations in Python, and runs each as one statement.
    result = module._duckdb.RelationResult if hasattr(connection, "_submit") else None
    for owner in (connection, module):
        hooks.probe(owner, statements | dict.fromkeys(_compiled(owner, _FETCHES)))
        _probe(owner, _TAKES_SQL | _SOURCES, _made)
    if result:
        hooks.probe(connection, {"_submit": INTEGRATION.guarded(_submitted)})
        hooks.probe(result, dict.fromkeys(_compiled(result, _FETCHES)))
    else:
        _probe_relations(relation)
