"""A handler on http.server, which answers some paths and leaves the others to the file server that it extends."""

import os
import sys
from functools import partial

from visitor import ask, column

UNITS = {"GET /item/<id>": 2, "GET /http_server_app.py": 1, "HEAD /http_server_app.py": 1, "GET /<id>.png": 1}
WORK = {"GET /item/<id>": 2}
MOVED = ("http.server", "flush_headers")


def work():
    pass


def visit(url):
    missing = "/" + "enon"[::-1] + ".png"  # not a word of this program's
    return ask(url, "/item/1?token=s3cret", "/item/2", "/http_server_app.py", "HEAD /http_server_app.py", missing)


def check(run):
    sizes = {"GET /item/<id>": 4, "GET /http_server_app.py": os.path.getsize(__file__), "HEAD /http_server_app.py": 0}
    assert column(run, "bytes").items() >= sizes.items()
    assert [route for route, count in column(run, "errors").items() if count] == ["GET /<id>.png"]
    assert column(run, "empty")["GET /item/<id>"] == 2
    assert not [path for path in run.recording.glob("*.jsonl") if "s3cret" in path.read_text()]


if __name__ == "__main__":
    from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            if not self.path.startswith("/item/"):
                return super().do_GET()
            work()
            self.send_response(200)
            self.end_headers()
            return self.wfile.write(b"{}")

    handler = partial(Handler, directory=os.path.dirname(__file__))
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), handler).serve_forever()
