"""Where a launched server listens."""

from typing import NamedTuple

# A request with this header is tbprof asking whether the server is ready. The agent leaves it out of the profile.
PROBE_HEADER = "X-Tbprof-Probe"


class Address(NamedTuple):
    host: str  # an IP address; a server bound to every interface is reached on loopback
    port: int
    prefix: str = ""  # TensorBoard's --path_prefix, without a trailing slash

    @property
    def url(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"http://{host}:{self.port}{self.prefix}/"
