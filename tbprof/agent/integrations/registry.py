"""Every integration. Its file is not even read until the program imports its library."""

from __future__ import annotations

from functools import cache, partial
from importlib import import_module

from tbprof.agent import imports
from tbprof.agent.work import handoff

# The file in this package, and the module whose import calls for it.
INTEGRATIONS = {
    # Servers
    "aiohttp": "aiohttp.web_response",
    "cheroot": "cheroot",
    "eventlet": "eventlet.greenthread",
    "gevent": "gevent",
    "granian": "granian._granian",
    "gunicorn": "gunicorn",
    "http_server": "http.server",
    "hypercorn": "hypercorn",
    "tornado": "tornado.httputil",
    "uvicorn": "uvicorn",
    "waitress": "waitress",
    "werkzeug": "werkzeug.serving",
    "wsgiref": "wsgiref.handlers",
    # Web frameworks
    "bottle": "bottle",
    "django": "django",
    "django_templates": "django.template.base",
    "falcon": "falcon.app",
    "fastapi": "fastapi",
    "flask": "flask",
    "jinja": "jinja2.environment",
    "starlette": "starlette",
    # Pools and workers
    "anyio": "anyio.to_thread",
    "asyncio": "asyncio.events",
    "futures": "concurrent.futures",
    "multiprocessing": "multiprocessing",
    "queue": "queue",
    "threading": "threading",
    # Dashboards
    "bokeh": "bokeh",
    "dash": "dash",
    "gradio": "gradio",
    "ipywidgets": "ipywidgets",
    "jupyter": "ipykernel",
    "panel": "panel",
    "streamlit": "streamlit",
    "tensorboard": "tensorboard",
    "xprof": "xprof.profile_plugin",
    # Tests
    "pytest": "_pytest.config",
    # Clients. httpx and aiohttp import this module too
    "http_clients": "http.client",
    # Databases
    "aiosqlite": "aiosqlite.core",
    "asyncpg": "asyncpg.connection",
    "django_db": "django.db.backends.utils",
    "duckdb": "duckdb",
    "mysqlclient": "MySQLdb._mysql",  # not the package, whose name PyMySQL can take
    "psycopg": "psycopg",
    "psycopg2": "psycopg2.extensions",
    "pymysql": "pymysql.cursors",
    "sqlalchemy": "sqlalchemy.engine.default",
    "sqlite": "sqlite3",
}


# One file serves several libraries here.
_WITH_CONNECTION_POOLS = ("asyncpg.pool", "httpcore", "httpcore2", "psycopg_pool", "sqlalchemy.pool.impl", "urllib3")


def _install(name: str, labelled: bool, library: object) -> None:
    import_module(f"tbprof.agent.integrations.{name}").INTEGRATION.install(labelled)


def install(labelled: bool) -> None:
    """Without `labelled`, no units are made, and only the hooks that mark milestones go in."""
    for name, module in INTEGRATIONS.items():
        imports.when_imported(module, partial(_install, name, labelled))
    install_pools = cache(partial(_install, "connection_pools", labelled, None))
    for module in _WITH_CONNECTION_POOLS:
        imports.when_imported(module, lambda library: install_pools())
    if labelled:
        handoff.watch_threads()
