"""HTTP clients. urllib, urllib3 and requests all go through http.client, and httpx through httpcore."""

from __future__ import annotations

from typing import Any

from tbprof.agent.integrations.integration import Integration
from tbprof.agent.patching import before_method
from tbprof.agent.work import outbound

INTEGRATION = Integration("an HTTP client", tested="http.client, httpcore 1.0 and aiohttp 3.13")


@INTEGRATION.on_import("http.client")
def _standard(module: Any) -> None:
    before_method(module.HTTPConnection, "putrequest", outbound.count)


@INTEGRATION.on_import("httpcore")
@INTEGRATION.on_import("httpcore2")
def _httpcore(module: Any) -> None:
    before_method(module.ConnectionPool, "handle_request", outbound.count)
    before_method(module.AsyncConnectionPool, "handle_async_request", outbound.count)


@INTEGRATION.on_import("aiohttp.client")
def _aiohttp(module: Any) -> None:
    before_method(module.ClientSession, "_request", outbound.count)
