"""sqlite3: shortcuts, subclasses, slow fetches, the program's own trace callback, a signal, a pool and a fork."""

import inspect
import os
import signal
import sys
import time
import traceback
from concurrent.futures import ThreadPoolExecutor

import dbapi
from visitor import as_request

FETCHED = "SELECT nap(id) FROM item LIMIT ?"
QUERIES = {
    **dbapi.QUERIES,
    "GET /fetched": {(FETCHED, "iterated"): 1, (FETCHED, "fetched"): 1},
    "GET /subclass": {("SELECT ?", "subclassed"): 1},
    "GET /traced": {
        ("SELECT ? WHERE ? = ?", "traced"): 1,
        ("DELETE FROM item WHERE ?; SELECT ?", "traced"): 1,
        **({("COMMIT", "traced"): 1} if sys.version_info < (3, 11) else {}),  # there executescript calls commit first
    },
    "GET /signal": {("SELECT ?()", "interrupted"): 1},
    "GET /block": {("COMMIT", "in_a_block"): 1},
    "GET /pool": {("SELECT count(*) FROM item", "pooled"): 1},
    "GET /child": {("SELECT max(id) FROM item", "in_child"): 1},
}
SLOW = {"iterated": 4 * dbapi.NAP, "fetched": 4 * dbapi.NAP}
MOVED = ("sqlite3", "class Cursor(Cursor): pass")
QUICK = True


def iterated(connection):
    return list(connection.execute("SELECT nap(id) FROM item LIMIT 4"))  # asks


def fetched(connection):
    cursor = connection.execute("SELECT nap(id) FROM item LIMIT 4")  # asks
    return cursor.fetchone(), cursor.fetchmany(size=1), cursor.fetchall()


def subclassed(connection):
    class Counting(sqlite3.Cursor):
        def __next__(self):
            return "row", super().__next__()

    return list(connection.cursor(Counting).execute("SELECT 5"))  # asks


def traced(connection):
    seen = []
    connection.set_trace_callback(seen.append)
    connection.execute(f"SELECT \"{dbapi.SECRET}\" WHERE x'ab' = :{dbapi.SECRET}", {dbapi.SECRET: 1})  # asks
    connection.executescript("DELETE FROM item WHERE 0; SELECT 1;")  # asks
    connection.set_trace_callback(None)
    return seen


def interrupted(connection):
    def too_late(number, frame):
        raise TimeoutError(frame.f_code.co_name)

    signal.signal(signal.SIGALRM, too_late)
    # A function of the C library, after which no Python runs until the statement is done.
    connection.create_function("alarm", 0, partial(ctypes.CDLL(None)["raise"], int(signal.SIGALRM)))
    try:
        connection.execute("SELECT alarm()")  # asks
    except TimeoutError:
        return traceback.format_exc()


def in_a_block(connection):
    with connection:  # asks
        pass


def pooled(connection):
    with ThreadPoolExecutor() as pool:
        return pool.submit(connection.execute, "SELECT count(*) FROM item").result().fetchall()  # asks


def in_child(connection):
    return connection.execute("SELECT max(id) FROM item").fetchall()  # asks


if __name__ == "__main__":
    import ctypes
    import sqlite3
    import sys
    from functools import partial

    connection = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
    connection.create_function("nap", 1, lambda number: time.sleep(dbapi.NAP))
    dbapi.exercise(connection, "?")
    as_request("/fetched", lambda: (iterated(connection), fetched(connection)))
    as_request("/block", partial(in_a_block, connection))
    for path, work in {"/subclass": subclassed, "/traced": traced, "/signal": interrupted}.items():
        as_request(path, partial(work, connection))
    for method in (sqlite3.Cursor.execute, sqlite3.Connection.execute):
        print(repr(method), method.__doc__, inspect.ismethoddescriptor(method))
    sys.stdout.flush()
    if child := os.fork():
        os.waitpid(child, 0)
        # After the fork: a thread that is ending holds a lock of the address sanitizer's, which a child would inherit.
        as_request("/pool", partial(pooled, connection))
    else:
        as_request("/child", lambda: in_child(connection))
