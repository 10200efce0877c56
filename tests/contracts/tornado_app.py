"""Tornado's handlers, a WebSocket, and a WSGI application behind a fallback."""

import asyncio
import sys

from visitor import ask, column, talk

UNITS = {
    "GET /user/<name>": 2,
    "GET /item/([0-9]+)": 1,
    "GET /broken": 1,
    "(no route)": 1,
    "GET /old/<id>": 1,
    "GET /chat/<room>": 1,
    "WS /chat/<room>": 2,
}
WORK = {"GET /user/<name>": 4, "GET /item/([0-9]+)": 1, "GET /old/<id>": 1, "WS /chat/<room>": 3}
MOVED = ("tornado", "_execute")
MODES = ["wall", "cpu"]


def work():
    pass


def visit(url):
    paths = ["/user/ann", "/user/bob", "/item/7", "/broken", "/caf%C3%A9/1", "/old/1"]
    return talk(url, "/chat/red", "now", "later") + ask(url, *paths)


def check(run):
    sizes = {"GET /user/<name>": 6, "GET /item/([0-9]+)": 6, "GET /old/<id>": 3, "WS /chat/<room>": 8}
    assert column(run, "bytes").items() >= sizes.items()
    assert [route for route, count in sorted(column(run, "errors").items()) if count] == [
        "(no route)",
        "GET /broken",
    ]
    assert column(run, "total")["WS /chat/<room>"] >= 0.02


async def main(port):
    from tornado import web, websocket, wsgi

    class User(web.RequestHandler):
        async def get(self, name):
            work()
            await asyncio.get_running_loop().run_in_executor(None, work)
            self.write(name)

    class Item(web.RequestHandler):
        def get(self, number):
            work()
            self.write("one")
            self.flush()
            self.write("two")

    class Broken(web.RequestHandler):
        def get(self):
            raise ValueError

    class Chat(websocket.WebSocketHandler):
        def open(self, room):
            pass

        def on_message(self, text):
            work()
            return self.later(text) if text == "later" else self.reply(text)

        async def later(self, text):
            await asyncio.sleep(0.02)
            work()
            self.reply(text)

        def reply(self, text):
            self.write_message(text)

    def old(environ, start_response):
        work()
        start_response("200 OK", [])
        return [b"old"]

    rules = [
        (r"/user/(?P<name>[^/]+)", User),
        (r"/item/.*", [(r"/item/([0-9]+)", Item)]),
        (r"/broken", Broken),
        (r"/chat/(?P<room>\w+)", Chat),
        (r"/old/.*", web.FallbackHandler, {"fallback": wsgi.WSGIContainer(old)}),
    ]
    web.Application(rules).listen(port, "127.0.0.1")
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1])))
