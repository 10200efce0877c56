"""Routes that keep others from a worker, a connection or the loop: `slow_turns.py workers|pool|loop [mended]`."""

import asyncio
import sys
import tempfile
import time

import rig


def ask_model():
    time.sleep(0.1)


def workers():
    import flask
    import waitress

    app = flask.Flask("rates")
    app.get("/rates")(lambda: ask_model() or "ok")
    server = waitress.create_server(app, host="127.0.0.1", port=0, threads=6 if rig.MENDED else 1)
    rig.visit(server.effective_port, [(6, ["/rates"] * 30)], lambda: server.asyncore.close_all(server._map))
    server.run()


def pool():
    import flask
    import sqlalchemy

    app, folder = flask.Flask("notes"), tempfile.TemporaryDirectory()
    engine = sqlalchemy.create_engine(f"sqlite:///{folder.name}/notes.db", pool_size=2, max_overflow=0)

    @app.get("/summary")
    def summary():
        with engine.connect() as database:
            database.execute(sqlalchemy.text("select 1"))
            if not rig.MENDED:
                ask_model()
        if rig.MENDED:
            ask_model()
        return "ok"

    with folder:
        rig.serve_wsgi(app, [(8, ["/summary"] * 48)])


def loop():
    import fastapi

    app = fastapi.FastAPI()

    @app.get("/answer")
    async def answer():
        await asyncio.to_thread(ask_model) if rig.MENDED else ask_model()

    rig.serve_asgi(app, [(4, ["/answer"] * 24)])


{"workers": workers, "pool": pool, "loop": loop}[sys.argv[1]]()
