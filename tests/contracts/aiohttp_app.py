"""aiohttp's handlers, in a sub-application too, its files and a WebSocket."""

import asyncio
import os
import sys

from visitor import ask, column, talk

UNITS = {
    "GET /api/user/{name}": 2,
    "GET /stream": 1,
    "GET /static/{filename}": 1,
    "(no route)": 1,
    "GET /chat/{room}": 1,
    "WS /chat/{room}": 2,
}
WORK = {"GET /api/user/{name}": 4, "GET /stream": 2, "WS /chat/{room}": 4}
MOVED = ("aiohttp", "_handle_request")


def work():
    pass


def visit(url):
    paths = ["/api/user/ann", "/api/user/bob", "/stream", "/static/aiohttp_app.py", "/missing/1"]
    return talk(url, "/chat/red", "a", "é") + ask(url, *paths)


def check(run):
    sizes = {"GET /api/user/{name}": 6, "GET /stream": 10, "GET /static/{filename}": os.path.getsize(__file__)}
    assert column(run, "bytes").items() >= (sizes | {"WS /chat/{room}": 3}).items()
    assert [route for route, count in column(run, "errors").items() if count] == ["(no route)"]


def main(port):
    from aiohttp import web

    async def user(request):
        work()
        await asyncio.sleep(0.01)
        work()
        return web.Response(text=request.match_info["name"])

    async def stream(request):
        response = web.StreamResponse()
        await response.prepare(request)
        for _ in range(2):
            work()
            await response.write(b"chunk")
        return response

    async def chat(request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        async for message in socket:
            work()
            await asyncio.sleep(0.01)
            work()
            await socket.send_str(message.data)
        return socket

    app, api = web.Application(), web.Application()
    api.router.add_get("/user/{name}", user)
    app.add_subapp("/api", api)
    app.add_routes([web.get("/stream", stream), web.get("/chat/{room}", chat)])
    app.router.add_static("/static", os.path.dirname(__file__))
    web.run_app(app, host="127.0.0.1", port=port)


if __name__ == "__main__":
    main(int(sys.argv[1]))
