"""Building requests to TensorBoard, and reading the answers that all dashboards share."""

import json
import re
from collections.abc import Generator, Iterable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, urlencode

from tbprof.errors import UserError
from tbprof.traffic.address import Address
from tbprof.traffic.client import FormField, Request, Response, encode_multipart

Visit = Generator[list[Request], list[Response], None]

EXPERIMENT_ID = "defaultExperimentId"
EXPERIMENT = f"/experiment/{EXPERIMENT_ID}"
_ACCEPT_GZIP = ("Accept-Encoding", "gzip")


@dataclass
class Site:
    """A TensorBoard server, and what its answers have told us about it so far."""

    address: Address
    plugins: dict[str, bool] = field(default_factory=dict)  # whether each is active
    release: tuple[int, ...] = ()
    runs: list[str] = field(default_factory=list)

    def get(self, path: str, /, **query: object) -> Request:
        return Request("GET", self._target(path) + (f"?{urlencode(query)}" if query else ""), (_ACCEPT_GZIP,))

    def post_form(self, path: str, fields: Iterable[tuple[str, str]]) -> Request:
        return self._post(path, *encode_multipart(FormField(name, value) for name, value in fields))

    def post_json(self, path: str, document: object) -> Request:
        return self._post(path, "application/json", json.dumps(document).encode())

    def _post(self, path: str, content_type: str, body: bytes) -> Request:
        headers = (_ACCEPT_GZIP, ("X-XSRF-Protected", "1"), ("Content-Type", content_type))
        return Request("POST", self._target(path), headers, body)

    def _target(self, path: str) -> str:
        return quote(self.address.prefix) + path


def read_plugins(address: Address, listing: Response) -> dict[str, bool]:
    """Read the answer to /data/plugins_listing."""
    plugins = listing.json()
    if not isinstance(plugins, dict) or "scalars" not in plugins:
        raise UserError(
            f"--tour needs TensorBoard, but {address.url}data/plugins_listing answered {listing.status} without its "
            "list of dashboards. For another server, use --replay FILE, --drive COMMAND or --duration SECONDS."
        )
    # Early releases list a bare boolean for each plugin.
    return {name: bool(about.get("enabled") if isinstance(about, dict) else about) for name, about in plugins.items()}


def read_release(environment: Response) -> tuple[int, ...]:
    """Read the answer to /data/environment, which in early releases names none."""
    return tuple(map(int, re.findall("[0-9]+", str(mapping(environment.json()).get("version")))[:2]))


def tags_by_run(index: Response) -> dict[str, dict[str, Any]]:
    """Read a plugin's /tags, which early releases give as lists of names."""
    return {
        run: dict(sorted(tags.items())) if isinstance(tags, dict) else {tag: {} for tag in sorted(tags)}
        for run, tags in sorted(mapping(index.json()).items())
        if isinstance(tags, dict | list)
    }


def mapping(value: object) -> dict[str, Any]:
    """A failed request leaves its dashboard empty; the caller reports the failure."""
    return value if isinstance(value, dict) else {}


def sequence(value: object) -> list[Any]:
    return value if isinstance(value, list) else []
