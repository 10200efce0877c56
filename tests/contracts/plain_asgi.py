"""An ASGI application, for the contracts of servers. No framework's hook helps with it."""

import asyncio
import os

from visitor import ask, column, talk

UNITS = {"GET /item/<id>": 2, "GET /stream": 1, "GET /file": 1, "GET /chat/<id>": 1, "WS /chat/<id>": 3}
WORK = {"GET /item/<id>": 4, "GET /stream": 4, "WS /chat/<id>": 6}
START = {"type": "http.response.start", "status": 200, "headers": []}


def work():
    pass


async def chat(receive, send):
    await receive()
    await send({"type": "websocket.accept"})
    while (message := await receive())["type"] == "websocket.receive":
        work()
        await asyncio.sleep(0.01)
        work()
        await send({"type": "websocket.send", "text": message["text"].upper()})


async def app(scope, receive, send):
    if scope["type"] == "websocket":
        return await chat(receive, send)
    if scope["type"] == "lifespan":
        for _ in range(2):
            await send({"type": (await receive())["type"] + ".complete"})
        return None
    work()
    await asyncio.to_thread(work)
    await send(START)
    if scope["path"] == "/file":
        if "http.response.pathsend" in scope.get("extensions", {}):
            return await send({"type": "http.response.pathsend", "path": __file__})
        with open(__file__, "rb") as file:
            return await send({"type": "http.response.body", "body": file.read()})
    if scope["path"] == "/stream":
        for _ in range(2):
            await send({"type": "http.response.body", "body": b"chunk", "more_body": True})
            work()
    return await send({"type": "http.response.body", "body": b"end"})


def visit(url):
    return talk(url, "/chat/7", "a", "bb", "ccc") + ask(url, "/item/1", "/item/2", "/stream", "/file")


def check(run):
    sizes = {"GET /item/<id>": 6, "GET /stream": 13, "GET /file": os.path.getsize(__file__), "WS /chat/<id>": 6}
    assert column(run, "bytes").items() >= sizes.items()
    assert column(run, "kind")["WS /chat/<id>"] == "message"
    assert column(run, "total")["WS /chat/<id>"] >= 0.03
    assert not any(column(run, "errors").values())
