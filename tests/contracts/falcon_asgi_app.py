"""Falcon's ASGI application."""

import sys

from falcon_app import MOVED, UNITS, WORK, visit, work  # noqa: F401


class User:
    async def on_get(self, request, response, name):
        work()
        response.text = name


if __name__ == "__main__":
    import falcon.asgi
    import unknown_server

    app = falcon.asgi.App()
    app.add_route("/user/{name}", User())
    unknown_server.serve_asgi(app, int(sys.argv[1]))
