"""One small application on each server, with a single worker. Arguments: a name from SERVERS, a port or the path of a
Unix socket, and for TLS a file with a certificate and its key.

Every answer is the time.monotonic() at which its handler began.
"""

import asyncio
import logging
import os
import socket
import ssl
import sys
import time
from pathlib import Path

HOST = "127.0.0.1"


def hold():
    Path("holding").touch()
    deadline = time.monotonic() + 60
    while not Path("released").exists() and time.monotonic() < deadline:
        block(0.005)


def block(seconds):
    """Holds up a loop of any kind."""
    monkey = sys.modules.get("gevent.monkey")
    (monkey.get_original("time", "sleep") if monkey else time.sleep)(seconds)


HANDLERS = {"/hold": hold, "/long": lambda: block(0.06), "/short": lambda: block(0.005)}
OTHER_PATHS = ("/ready", "/fresh", "/kept", "/idle", "/upload")


def answer(path):
    began = time.monotonic()
    if path in HANDLERS:
        HANDLERS[path]()
    return str(began).encode()


def wsgi(environ, start_response):
    body = answer(environ["PATH_INFO"])
    environ["wsgi.input"].read(int(environ.get("CONTENT_LENGTH") or 0))
    start_response("200 OK", [("Content-Length", str(len(body)))])
    return [body]


async def asgi(scope, receive, send):
    if scope["type"] == "http":
        body = answer(scope["path"])
        while (await receive()).get("more_body"):
            pass
        await send({"type": "http.response.start", "status": 200, "headers": [(b"content-length", b"%d" % len(body))]})
        await send({"type": "http.response.body", "body": body})


class Place:
    def __init__(self, where, certificate=None):
        self.port, self.path = (int(where), None) if where.isdigit() else (None, where)
        self.bind = f"unix:{self.path}" if self.path else f"{HOST}:{self.port}"
        self.certificate = certificate

    def context(self):
        if self.certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(self.certificate)
            return context
        return None

    def listener(self):
        if self.path:
            return socket.create_server(self.path, family=socket.AF_UNIX)
        return socket.create_server((HOST, self.port))

    def files(self, *names):
        return dict.fromkeys(names, self.certificate) if self.certificate else {}

    def flags(self, *names):
        return [f"{name}={file}" for name, file in self.files(*names).items()]


def become(*arguments):
    os.environ["PYTHONPATH"] = os.pathsep.join([*filter(None, [os.getenv("PYTHONPATH")]), str(Path(__file__).parent)])
    os.execv(sys.executable, [sys.executable, "-m", *arguments])


def wsgiref(place):
    from wsgiref.simple_server import WSGIServer, make_server

    WSGIServer.request_queue_size = 128
    make_server(HOST, place.port, wsgi).serve_forever()


def http_server(place):
    from http.server import BaseHTTPRequestHandler, HTTPServer

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = answer(self.path)
            self.rfile.read(int(self.headers["Content-Length"] or 0))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_GET

    HTTPServer.request_queue_size = 128
    server = HTTPServer((HOST, place.port), Handler)
    if context := place.context():
        server.socket = context.wrap_socket(server.socket, server_side=True)
    server.serve_forever()


def werkzeug(place):
    from werkzeug.serving import make_server

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    host = f"unix://{Path(place.path).resolve()}" if place.path else HOST
    make_server(host, place.port or 0, wsgi, ssl_context=place.context()).serve_forever()


def gunicorn(kind, app="wsgi"):
    return lambda place: become(
        *("gunicorn", f"--bind={place.bind}", f"--worker-class={kind}", "--keep-alive=60", "--no-control-socket"),
        *("--graceful-timeout=1", *place.flags("--certfile", "--keyfile"), f"servers:{app}"),
    )


def waitress(place):
    from waitress import serve

    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    serve(wsgi, threads=1, sockets=[place.listener()])


def cheroot(place):
    from cheroot.ssl.builtin import BuiltinSSLAdapter
    from cheroot.wsgi import Server

    server = Server(place.path or (HOST, place.port), wsgi, numthreads=1, max=1, request_queue_size=128)
    if place.certificate:
        server.ssl_adapter = BuiltinSSLAdapter(place.certificate, place.certificate)
    server.safe_start()


def gevent(place):
    from gevent import pywsgi, socket

    listener = socket.socket(fileno=place.listener().detach())
    pywsgi.WSGIServer(listener, wsgi, log=None, **place.files("certfile", "keyfile")).serve_forever()


def eventlet(place):
    import eventlet.wsgi

    listener = eventlet.listen(place.path, socket.AF_UNIX) if place.path else eventlet.listen((HOST, place.port))
    if place.certificate:
        listener = eventlet.wrap_ssl(listener, server_side=True, **place.files("certfile", "keyfile"))
    eventlet.wsgi.server(listener, wsgi, log_output=False)


def uvicorn(loop):
    def serve(place):
        from uvicorn import run

        where = {"uds": place.path} if place.path else {"host": HOST, "port": place.port}
        options = {"loop": loop, "lifespan": "off", "log_level": "error", "timeout_keep_alive": 60}
        run(asgi, **where, **options, **place.files("ssl_certfile", "ssl_keyfile"))

    return serve


def hypercorn(place):
    flags = place.flags("--certfile", "--keyfile")
    become("hypercorn", f"--bind={place.bind}", "--workers=0", "--keep-alive=60", *flags, "servers:asgi")


def granian(interface):
    def serve(place):
        where = [f"--uds={place.path}"] if place.path else [f"--host={HOST}", f"--port={place.port}"]
        flags = [f"--interface={interface}", "--blocking-threads=1", "--workers-kill-timeout=1"]
        become("granian", *where, *flags, *place.flags("--ssl-certificate", "--ssl-keyfile"), f"servers:{interface}")

    return serve


def tornado(place):
    from tornado import httpserver, web

    class Handler(web.RequestHandler):
        def get(self):
            self.write(answer(self.request.path))

        post = get

    async def serve():
        listener = place.listener()
        listener.setblocking(False)
        app = web.Application([(path, Handler) for path in (*HANDLERS, *OTHER_PATHS)])
        httpserver.HTTPServer(app, ssl_options=place.context()).add_socket(listener)
        await asyncio.Event().wait()

    asyncio.run(serve())


def aiohttp(place):
    from aiohttp import web

    async def handle(request):
        body = answer(request.path)
        await request.read()
        return web.Response(body=body)

    app = web.Application()
    app.add_routes(web.route("*", path, handle) for path in (*HANDLERS, *OTHER_PATHS))
    web.run_app(app, sock=place.listener(), ssl_context=place.context(), shutdown_timeout=1)


SERVERS = {
    **{serve.__name__: serve for serve in (wsgiref, http_server, werkzeug, waitress, cheroot, gevent, eventlet)},
    **{f"gunicorn_{kind}": gunicorn(kind) for kind in ("sync", "gthread", "gevent")},
    "gunicorn_asgi": gunicorn("asgi", "asgi"),
    "uvicorn": uvicorn("asyncio"),
    "uvicorn_uvloop": uvicorn("uvloop"),
    "granian_asgi": granian("asgi"),
    "granian_wsgi": granian("wsgi"),
    **{serve.__name__: serve for serve in (hypercorn, tornado, aiohttp)},
}

if __name__ == "__main__":
    SERVERS[sys.argv[1]](Place(*sys.argv[2:]))
