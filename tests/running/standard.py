"""A server that needs only the standard library, and sits in accept() while it is idle. It prints its port."""

import socket
import sys
import time
from wsgiref.simple_server import WSGIRequestHandler, make_server


def ask_warehouse():
    time.sleep(0.05)


def application(environ, start_response):
    if environ["PATH_INFO"] == "/cart":
        ask_warehouse()
    start_response("200 OK", [])
    return [" ".join(sorted(name for name in ("threading", "tbprof") if name in sys.modules)).encode()]


WSGIRequestHandler.log_message = lambda *_: None
server = make_server("127.0.0.1", 0, application)
print(server.server_port, flush=True)
while True:
    connection, address = socket.socket.accept(server.socket)
    server.process_request(connection, address)
