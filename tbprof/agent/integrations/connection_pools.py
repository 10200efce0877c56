"""The pools of connections of SQLAlchemy, psycopg, asyncpg, urllib3 (requests) and httpcore (httpx)."""

from __future__ import annotations

from functools import partial
from typing import Any

from tbprof.agent.integrations.integration import Integration
from tbprof.agent.integrations.limits import Limit
from tbprof.agent.patching import assign
from tbprof.agent.work import queues, slots
from tbprof.agent.work.queues import Queue

INTEGRATION = Integration(
    "a connection pool", tested="of SQLAlchemy 2.1, psycopg 3.3, asyncpg 0.31, urllib3 2.8 and httpcore 1.0 and 2.18"
)


def _queue(library: str, setting: str) -> Queue:
    return Queue(queues.POOL, f"a connection of {library}'s pool", "connection", setting=setting)


def _identity(pool: Any, connection: Any) -> int:
    return id(connection)


def _release_connection(pool: Any, connection: Any = None) -> None:
    # urllib3 gives None back for a connection that broke.
    slots.release(id(pool), id(connection))


@INTEGRATION.on_import("sqlalchemy.pool.impl")
def _sqlalchemy(module: Any) -> None:
    def measure(pool: Any) -> tuple[int, int] | None:
        size = pool.size()
        return (id(pool), size + pool._max_overflow) if size > 0 and pool._max_overflow >= 0 else None

    limit = Limit(INTEGRATION, _queue("SQLAlchemy", "pool_size plus max_overflow"), measure)
    limit.hook_acquire(module.QueuePool, "_do_get", _identity)
    limit.hook_release(module.QueuePool, "_do_return_conn", _release_connection)


@INTEGRATION.on_import("psycopg_pool")
def _psycopg(module: Any) -> None:
    limit = Limit(INTEGRATION, _queue("psycopg", "max_size"), lambda pool: pool.max_size and (id(pool), pool.max_size))
    for owner in (module.ConnectionPool, module.AsyncConnectionPool):
        limit.hook_acquire(owner, "getconn", _identity)
        limit.hook_release(owner, "putconn", _release_connection)


@INTEGRATION.on_import("asyncpg.pool")
def _asyncpg(module: Any) -> None:
    def release(place: Any) -> None:
        if place._in_use is not None:
            slots.release(id(place._pool), id(place))

    limit = Limit(INTEGRATION, _queue("asyncpg", "max_size"), lambda pool: (id(pool), pool.get_max_size()))
    limit.hook_acquire(module.Pool, "_acquire", lambda pool, connection: id(connection._holder))
    limit.hook_release(module.PoolConnectionHolder, "_release", release)


@INTEGRATION.on_import("urllib3.connectionpool")
def _urllib3(module: Any) -> None:
    def measure(pool: Any) -> tuple[int, int] | None:
        return (id(pool), pool.pool.maxsize) if pool.block and pool.pool is not None else None

    limit = Limit(INTEGRATION, _queue("urllib3", "maxsize (pool_maxsize in requests)"), measure)
    limit.hook_acquire(module.HTTPConnectionPool, "_get_conn", _identity)
    limit.hook_release(module.HTTPConnectionPool, "_put_conn", _release_connection)


def _follow_requests(pool: Any) -> None:
    """httpcore's pool does this whenever a request joins its list or leaves it. A request does not know its pool."""
    if pool._requests:
        pool._requests[-1]._tbprof_pool = id(pool), pool._max_connections
    followed, present = slots.followed.get(id(pool)), set(map(id, pool._requests))
    for key in list(followed.holders) if followed else ():
        if key not in present:
            slots.release(id(pool), key)


def _httpcore(prefix: str, module: Any) -> None:
    request, pool = getattr(module, f"{prefix}PoolRequest"), getattr(module, f"{prefix}ConnectionPool")
    assign(request, "_tbprof_pool", None)
    limit = Limit(INTEGRATION, _queue("httpx", "max_connections"), lambda waiting: waiting._tbprof_pool)
    limit.hook_acquire(request, "wait_for_connection", lambda waiting, connection: id(waiting))
    limit.hook_release(pool, "_assign_requests_to_connections", _follow_requests)


for _package in ("httpcore", "httpcore2"):
    INTEGRATION.on_import(f"{_package}._sync.connection_pool")(partial(_httpcore, ""))
    INTEGRATION.on_import(f"{_package}._async.connection_pool")(partial(_httpcore, "Async"))
