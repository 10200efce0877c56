"""A client for servers.py, over TCP, TLS or a Unix socket."""

import contextlib
import http.client
import socket
import ssl
import struct
import subprocess
import time
from typing import NamedTuple

HOST = "127.0.0.1"
LINKS = ("tcp", "tls", "unix")
NOT_OFFERED = {("wsgiref", "tls"), ("wsgiref", "unix"), ("http_server", "unix"), ("waitress", "tls")}
TCP_LAST_RECEIVED = struct.Struct("52xI")  # tcpi_last_data_recv in Linux's struct tcp_info


class Timing(NamedTuple):
    sent: float
    began: float  # in the handler


class Client(http.client.HTTPConnection):
    def __init__(self, link, address):
        super().__init__(HOST, timeout=60)
        self.link, self.address, self.sent = link, address, None

    def connect(self):
        self.sock = socket.socket(socket.AF_UNIX if self.link == "unix" else socket.AF_INET)
        self.sock.settimeout(self.timeout)
        self.sock.connect(self.address)
        self.connected = time.monotonic()
        if self.link != "unix":
            self.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if self.link == "tls":
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
            self.sock = context.wrap_socket(self.sock)

    def ask(self, path, method="GET", **headers):
        self.sent = time.monotonic()
        self.request(method, path, headers=headers)
        return self

    def ask_first(self, path):
        """On a new connection. `pause` is the most that it can have let pass since the server last sent anything."""
        self.sent, self.pause = time.monotonic(), 0
        self.connect()
        if self.link == "tls":
            now = time.monotonic()
            (milliseconds,) = TCP_LAST_RECEIVED.unpack(self.sock.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 56))
        self.request("GET", path)
        if self.link == "tls":
            self.pause = milliseconds / 1000 + time.monotonic() - now
        return self

    def timing(self):
        return Timing(self.sent, float(self.getresponse().read()))


def is_serving(client):
    with contextlib.closing(client), contextlib.suppress(ConnectionRefusedError, FileNotFoundError):
        return client.ask("/ready").timing()
    return False


def write_certificate(file):
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-keyout", file]
    command = ["openssl", "req", "-x509", *key, "-subj", "/CN=localhost", "-out", file]
    subprocess.run(command, check=True, stderr=subprocess.DEVNULL)
    return file
