"""Starlette, with mounts of three kinds and a WebSocket, under a server that tbprof does not know."""

import os
import sys

from visitor import ask, talk

UNITS = {
    "GET /team/{team}/user/{name}": 2,
    "GET /static/{path}": 2,
    "GET /old/page/<name>": 1,
    "GET /room/{room}": 1,
    "WS /room/{room}": 2,
}
WORK = {"GET /team/{team}/user/{name}": 2, "GET /old/page/<name>": 1, "WS /room/{room}": 2}
MOVED = ("starlette", "handle")
MODES = ["wall", "both"]


def work():
    pass


def visit(url):
    files = ["/static/visitor.py", "/static/plain_asgi.py"]
    return talk(url, "/room/red", "a", "b") + ask(
        url, "/team/red/user/ann", "/team/blue/user/bob", *files, "/old/page/x"
    )


def main(port):
    import flask
    import unknown_server
    from starlette.applications import Starlette
    from starlette.middleware.wsgi import WSGIMiddleware
    from starlette.responses import PlainTextResponse
    from starlette.routing import Mount, Route, WebSocketRoute
    from starlette.staticfiles import StaticFiles

    def user(request):
        work()
        return PlainTextResponse("user")

    async def room(socket):
        await socket.accept()
        async for text in socket.iter_text():
            work()
            await socket.send_text(text)

    old = flask.Flask("old")
    old.get("/page/<name>")(lambda name: work() or name)
    routes = [
        Mount("/team/{team}", Starlette(routes=[Route("/user/{name}", user)])),
        Mount("/static", StaticFiles(directory=os.path.dirname(__file__))),
        Mount("/old", WSGIMiddleware(old)),
        WebSocketRoute("/room/{room}", room),
    ]
    unknown_server.serve_asgi(Starlette(routes=routes), port)


if __name__ == "__main__":
    main(int(sys.argv[1]))
