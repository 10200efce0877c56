"""A real HTTP server in a thread, for tests of the code that sends requests."""

import contextlib
import threading
from collections.abc import Callable, Iterator

from werkzeug.serving import WSGIRequestHandler, make_server
from werkzeug.wrappers import Request, Response

from tbprof.traffic.address import Address


class _Quiet(WSGIRequestHandler):
    def log(self, *_arguments):
        pass


@contextlib.contextmanager
def local_server(handle: Callable[[Request], Response]) -> Iterator[Address]:
    server = make_server("127.0.0.1", 0, Request.application(handle), threaded=True, request_handler=_Quiet)
    thread = threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01})
    thread.start()
    try:
        yield Address("127.0.0.1", server.server_port)
    finally:
        server.shutdown()
        thread.join()
