"""DuckDB: a data frame that it finds among its caller's variables, relations, and the module's own connection."""

import dbapi
from visitor import as_request

QUERIES = {
    **{route: queries for route, queries in dbapi.QUERIES.items() if route != "GET /dropped"},
    "GET /frame": {("SELECT sum(a) FROM frame", "from_a_frame"): 1},
    "GET /relation": {("SELECT count(*) FROM item WHERE name <> ?", "related"): 1, ("DELETE FROM item", "related"): 1},
}
MOVED = ("duckdb", "class DuckDBPyConnection(DuckDBPyConnection): pass")


def from_a_frame():
    frame = pandas.DataFrame({"a": [1, 2]})  # noqa: F841
    return duckdb.execute("SELECT sum(a) FROM frame").fetchall()  # asks


def related(connection):
    relation = connection.sql(f"SELECT count(*) FROM item WHERE name <> $tag${dbapi.SECRET}$tag$")
    rows = relation.fetchall()  # asks
    connection.sql("DELETE FROM item")  # asks
    return rows


if __name__ == "__main__":
    import duckdb
    import pandas

    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    dbapi.exercise(connection, "?", weakly=False, begin=connection.begin)
    as_request("/frame", from_a_frame)
    as_request("/relation", lambda: related(connection))
