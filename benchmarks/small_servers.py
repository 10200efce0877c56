"""The smallest request that each of several stacks can serve. Arguments: a name from SERVERS or WORKING, and a port.

The answer is the process's cpu time so far, in nanoseconds.
"""

import asyncio
import copy
import logging
import sys
import threading
import time


def answer():
    return str(time.process_time_ns())


def flask_app():
    import flask

    app = flask.Flask(__name__)
    app.get("/item/<name>")(lambda name: answer())
    return app


def flask_on_werkzeug(port):
    from werkzeug.serving import make_server

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    make_server("127.0.0.1", port, flask_app(), threaded=True).serve_forever()


def django_on_waitress(port):
    import waitress
    from django import http, urls
    from django.conf import settings
    from django.core.wsgi import get_wsgi_application

    settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=["*"])
    globals()["urlpatterns"] = [urls.path("item/<name>", lambda request, name: http.HttpResponse(answer()))]
    waitress.serve(get_wsgi_application(), host="127.0.0.1", port=port)


def fastapi_on_uvicorn(port):
    import fastapi
    import uvicorn

    app = fastapi.FastAPI()

    @app.get("/item/{name}")
    async def item(name: str):
        return int(answer())

    uvicorn.run(app, host="127.0.0.1", port=port, log_level="error")


def tornado(port):
    from tornado import web

    class Item(web.RequestHandler):
        def get(self, name):
            self.write(answer())

    async def serve():
        web.Application([(r"/item/(?P<name>\w+)", Item)]).listen(port, "127.0.0.1")
        await asyncio.Event().wait()

    asyncio.run(serve())


def aiohttp(port):
    from aiohttp import web

    async def item(request):
        return web.Response(text=answer())

    app = web.Application()
    app.router.add_get("/item/{name}", item)
    web.run_app(app, host="127.0.0.1", port=port)


ROWS = [{"id": number, "name": f"row {number}", "value": number / 7} for number in range(1500)]


def table():
    """Some milliseconds of small calls."""
    copy.deepcopy(ROWS)
    return answer()


def working(port, idle_threads=0):
    from werkzeug.serving import make_server

    for _ in range(idle_threads):
        threading.Thread(target=threading.Event().wait, daemon=True).start()
    app = flask_app()
    app.get("/table")(table)
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    make_server("127.0.0.1", port, app, threaded=True).serve_forever()


def idle_threads(port):
    working(port, 500)


def idle_tasks(port):
    from aiohttp import web

    async def item(request):
        return web.Response(text=table())

    async def serve():
        app = web.Application()
        app.router.add_get("/table", item)
        await (runner := web.AppRunner(app)).setup()
        waiting = asyncio.gather(*(asyncio.Event().wait() for _ in range(20_000)))
        await web.TCPSite(runner, "127.0.0.1", port).start()
        await waiting

    asyncio.run(serve())


WORKING = {serve.__name__: serve for serve in (working, idle_threads, idle_tasks)}  # these answer /table
SERVERS = {
    serve.__name__: serve for serve in (flask_on_werkzeug, django_on_waitress, fastapi_on_uvicorn, tornado, aiohttp)
}

if __name__ == "__main__":
    (SERVERS | WORKING)[sys.argv[1]](int(sys.argv[2]))
