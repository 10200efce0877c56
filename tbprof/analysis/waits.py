"""Tells from a stack what it was waiting for."""

import re
from collections.abc import Iterable
from functools import cache

from tbprof.model import WAITING, Function, waiting_in

SLEEP, SOCKET, HTTP, GRPC = "a sleep", "a socket", "a socket (HTTP)", "a socket (gRPC)"
DATABASE, CHILD, FILE = "a database", "a child process", "a file or a pipe"
LOCK, QUEUE, THREAD = "a lock", "a queue", "another thread"
EVENTS = "a socket or a timer"  # a poll, or an event loop's turn
UNKNOWN = ""
FOR_OTHERS = (THREAD, LOCK, QUEUE, UNKNOWN)  # how one part of a program waits for another

_BUILTINS = {
    SLEEP: r"<built-in method time\.sleep>",
    CHILD: r"<built-in method posix\.(wait\w*|system)>",
    FILE: r"<built-in method posix\.read>",
    LOCK: r"<method '(acquire|__enter__)' of '_thread\.\w+' objects>",
    THREAD: r"<method 'join' of '_thread\.\w+' objects>",
    QUEUE: r"<method 'get' of '_queue\.SimpleQueue' objects>",
    SOCKET: r"<method '(recv\w*|read)' of '_(socket\.socket|ssl\._SSLSocket)' objects>",
    EVENTS: r"<built-in method (select\.select|_signal\.(pause|sig\w*wait\w*))>"
    r"|<method '\w+' of 'select\.\w+' objects>"
    r"|<method '_?accept' of '_(socket\.socket|ssl\._SSLSocket)' objects>"
    r"|<method '(switch|run\w*)' of '(greenlet\.greenlet|gevent\.[\w.]+|uvloop\.[\w.]+)' objects>",
}
# All that a sampler knows is the name of the call on the line.
_SAMPLED = {
    waiting_in(call): kind
    for kind, calls in {
        SLEEP: "sleep",
        CHILD: "waitpid waitid wait3 wait4",
        LOCK: "acquire __enter__",
        THREAD: "join",
        QUEUE: "get",
        SOCKET: "recv recv_into recvfrom recvmsg",
        EVENTS: "accept _accept poll select _select control pause run",
    }.items()
    for call in calls.split()
}
# Python functions whose own time is a wait: an await, or a call of compiled code that profile hooks do not see.
_FUNCTIONS = {
    "asyncio/tasks.py": {"sleep": SLEEP, "_wait": UNKNOWN, "wait_for": UNKNOWN},
    "asyncio/locks.py": {"Event.wait": LOCK, "Condition.wait": LOCK},
    "asyncio/queues.py": {"Queue.get": QUEUE},
    "asyncio/base_events.py": {"Server.serve_forever": EVENTS},
    "asyncio/runners.py": {"run": EVENTS, "Runner.run": EVENTS},
    "gevent/hub.py": {"Hub.run": EVENTS, "sleep": SLEEP},
}
# These mostly work. Where a recording shows them off the cpu, this is why.
_SOMETIMES = {
    DATABASE: r".*\b(_?sqlite3|_?duckdb|psycopg2?|_mysql)\b.*",
    SOCKET: r"<method '\w+' of '_(socket\.socket|ssl\._SSLSocket)' objects>|<built-in method _socket\.get\w+>",
    FILE: r"<method '\w+' of '_io\.\w+' objects>|<built-in method (_?io|posix|fcntl)\.\w+>",
}
# The library that was asked says more than the system call that it ended in. Earlier lines win.
_CLIENTS = {
    DATABASE: r"(sqlite3|aiosqlite|psycopg2?|asyncpg|pymysql|MySQLdb|duckdb|sqlalchemy|django/db|pymongo|redis)/.*",
    CHILD: r"(asyncio/)?(base_)?subprocess\.py|multiprocessing/(pool|connection|popen_\w+)\.py",
    GRPC: r"grpc/.*",
    HTTP: r"(urllib3?|requests|httpx|httpcore)/.*|(http/client|aiohttp/client\w*|tornado/\w*httpclient)\.py",
}
_COMPILED_DRIVERS = ("grpc/", "psycopg/", "asyncpg/", "MySQLdb/", "sqlalchemy/engine/default.py")
# These also lie at the root of a thread, so they count only near the top of the stack.
_PRIMITIVES = {
    THREAD: r"concurrent/futures/_base\.py|asyncio/threads\.py|anyio/(to|from)_thread\.py|asgiref/sync\.py",
    QUEUE: r"(asyncio/queues|queue)\.py",
    LOCK: r"asyncio/locks\.py",
    SOCKET: r"(socket|ssl|asyncio/(streams|selector_events)|tornado/iostream|gevent/_?socket\w*)\.py",
    SLEEP: r"tornado/gen\.py",
}
_NEAR_THE_TOP = 4


def _first_match(patterns: dict[str, str], text: str) -> str | None:
    return next((kind for kind, pattern in patterns.items() if re.fullmatch(pattern, text)), None)


@cache
def always_waits_on(function: Function) -> str | None:
    """For a function that does nothing but wait, what for. None for any other."""
    if function.is_builtin:
        sampled = function.name.startswith(WAITING.name.removesuffix(")"))
        return _SAMPLED.get(function, UNKNOWN) if sampled else _first_match(_BUILTINS, function.name)
    return _FUNCTIONS.get(function.file, {}).get(function.name)


@cache
def _may_wait_on(function: Function) -> str | None:
    kind = always_waits_on(function)
    return _first_match(_SOMETIMES, function.name) if kind is None and function.is_builtin else kind


@cache
def is_embedded_database(function: Function) -> bool:
    return function.is_builtin and re.search(r"\b_?(sqlite3|duckdb)\b", function.name) is not None


@cache
def _library(file: str) -> tuple[str | None, str | None]:
    return _first_match(_CLIENTS, file), _first_match(_PRIMITIVES, file)


def is_known_to_wait(function: Function) -> bool:
    """Whether waiting is a part of its job: it does input or output, or calls a driver that profile hooks miss."""
    return _may_wait_on(function) is not None or function.file.startswith(_COMPILED_DRIVERS)


def waits_on(frames: Iterable[Function]) -> str:
    """For a stack that waited. `frames` run from its top down to, but not into, the user's code."""
    frames = list(frames)
    own = _may_wait_on(frames[0]) if frames else None
    clients = {_library(function.file)[0] for function in frames}
    if client := next((kind for kind in _CLIENTS if kind in clients), None):
        return client
    if own in (SLEEP, CHILD):
        return own
    for function in frames[:_NEAR_THE_TOP]:
        if primitive := THREAD if function.name == "Thread.join" else _library(function.file)[1]:
            return primitive
    return own or UNKNOWN
