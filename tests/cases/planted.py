"""Usage: planted.py SERVER ... Sends the requests in $REQUESTS to a server, from a thread named $THREAD."""

import asyncio
import http.client
import json
import os
import socket
import subprocess
import sys
import threading
from wsgiref.simple_server import make_server

SESSIONS = {f"/reset/{os.environ['THREAD']}": print}  # data that looks like a routing table


def plain(environ, start_response):
    SESSIONS.get(environ["PATH_INFO"])
    start_response("200 OK" if environ["PATH_INFO"].startswith("/reset/") else "404 Not Found", [])
    return [b"ok"]


def in_background(target, *args):
    threading.Thread(target=target, args=args, daemon=True).start()


def serve_wsgi(app):
    def guard(environ, start_response):
        if environ["PATH_INFO"].startswith("/private"):
            start_response("401 Unauthorized", [])
            return []
        if environ["PATH_INFO"].startswith("/metrics"):
            start_response("200 OK", [])
            return []
        environ["SCRIPT_NAME"] = environ.get("HTTP_X_FORWARDED_PREFIX", "")
        return app(environ, start_response)

    server = make_server("127.0.0.1", 0, guard)
    in_background(server.serve_forever)
    return server.server_port


def serve_asgi(app):
    import uvicorn

    listener = socket.create_server(("127.0.0.1", 0))
    in_background(uvicorn.Server(uvicorn.Config(app, log_level="critical", http="h11")).run, [listener])
    return listener.getsockname()[1]


def serve_on_loop(start):
    listener, loop = socket.create_server(("127.0.0.1", 0)), asyncio.new_event_loop()
    listener.setblocking(False)
    loop.run_until_complete(start(listener))
    in_background(loop.run_forever)
    return listener.getsockname()[1]


def on_wsgi():
    return serve_wsgi(plain)


def on_flask():
    import flask

    app = flask.Flask("app")
    app.add_url_rule("/reset/<token>", "reset", lambda token: "ok")
    app.add_url_rule("/folder/<token>/", "folder", lambda token: "ok")
    return serve_wsgi(app)


def on_bottle():
    import bottle

    app = bottle.Bottle()
    app.get("/reset/<token>")(lambda token: "ok")
    return serve_wsgi(app)


def on_fastapi():
    import fastapi

    app, inner = fastapi.FastAPI(), fastapi.FastAPI()
    app.get("/reset/{token}")(lambda token: "ok")
    inner.get("/")(lambda: "ok")
    app.mount("/folder/{token}", inner)
    app.mount("/private", fastapi.responses.PlainTextResponse("ok"))
    return serve_asgi(app)


def on_tornado():
    from tornado import httpserver, web

    class Reset(web.RequestHandler):
        def get(self, token):
            self.write("ok")

    async def start(listener):
        httpserver.HTTPServer(web.Application([(r"/reset/(?P<token>[^/]+)", Reset)])).add_sockets([listener])

    return serve_on_loop(start)


def on_aiohttp():
    from aiohttp import web

    async def reset(request):
        return web.Response(text="ok")

    async def start(listener):
        app = web.Application()
        app.router.add_get("/reset/{token}", reset)
        await (runner := web.AppRunner(app)).setup()
        await web.SockSite(runner, listener).start()

    return serve_on_loop(start)


def visit(port):
    for method, path, headers in json.loads(os.environ["REQUESTS"]):
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
        connection.request(method, path, headers=headers)
        connection.getresponse().read()
        connection.close()


port = globals()[f"on_{sys.argv[1]}"]()
child = subprocess.Popen(["sh", "-c", "read line", *sys.argv[2:]], stdin=subprocess.PIPE)
for name in (os.environ["THREAD"], f"mailer-{os.environ['THREAD']}"):
    visitor = threading.Thread(target=visit, args=(port,), name=name)
    visitor.start()
    visitor.join()
child.communicate(b"\n")
