"""Servers that no integration knows, so that only the hook on the framework's application can see the requests."""

import io
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer


def serve(app, port):
    class Handler(BaseHTTPRequestHandler):
        def start_response(self, status, headers, exc_info=None):
            self.send_response(int(status[:3]))
            for header in headers:
                self.send_header(*header)
            self.end_headers()

        def handle(self):
            self.raw_requestline = self.rfile.readline()
            if not self.parse_request():
                return
            environ = {"REQUEST_METHOD": "GET", "PATH_INFO": self.path, "SERVER_NAME": "test", "SERVER_PORT": "80"}
            environ |= {"wsgi.url_scheme": "http", "wsgi.input": io.BytesIO(), "wsgi.errors": sys.stderr}
            body = app(environ, self.start_response)
            self.wfile.writelines(body)
            if hasattr(body, "close"):
                body.close()

    HTTPServer(("127.0.0.1", port), Handler).serve_forever()


def serve_asgi(app, port):
    """uvicorn, which hands over each request by a way that its integration does not watch."""
    import uvicorn

    class Config(uvicorn.Config):
        loaded_app = None

    uvicorn.Server(Config(app, host="127.0.0.1", port=port, log_level="critical")).run()
