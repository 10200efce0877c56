"""Usage: server.py NAME PORT LOG. Logs each request, and answers in ways that depend on NAME.

It also serves /users/1, and /base-broken and /head-broken, which fail on that side.
"""

import json
import os
import socketserver
import sys
from http.server import BaseHTTPRequestHandler

name, port, log = sys.argv[1:]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        with open(log, "a") as file:
            print(name, os.getpid(), self.path, file=file)
        if (name, self.path) == ("head", "/crash"):
            os._exit(3)
        keys = ["a", "b"] if name == "base" else ["b", "a"]
        bodies = {"/name": name, "/pid": os.getpid(), "/keys": dict.fromkeys(keys), "/env": os.getenv("GREETING")}
        self.send_response({"/missing": 404, f"/{name}-broken": 500}.get(self.path, 200))
        self.end_headers()
        self.wfile.write(json.dumps(bodies.get(self.path)).encode())


socketserver.TCPServer.allow_reuse_address = True
socketserver.TCPServer(("127.0.0.1", int(port)), Handler).serve_forever()
