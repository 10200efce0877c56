"""A file that is sent as a body is counted at its true size, and left as it was, also under `python -bb`."""

import pytest
from support import PYTHON, record, write_program

WSGI = """
import gzip, http.client, io, os, sys, tempfile, threading
from wsgiref.simple_server import make_server
DATA = b"x" * 50_000
def filled(file):
    file.write(b"skip" + DATA), file.seek(4)
    return file
def pipe():
    reader, writer = os.pipe()
    os.write(writer, DATA), os.close(writer)
    return open(reader, "rb")
FILES = {
    "/memory": filled(io.BytesIO()),
    "/spool": filled(tempfile.SpooledTemporaryFile(10**6)),
    "/rolled": filled(tempfile.SpooledTemporaryFile(10)),
    "/named": filled(tempfile.NamedTemporaryFile()),
    "/packed": gzip.open(io.BytesIO(gzip.compress(DATA))),
    "/pipe": pipe(),
}
def app(environ, start_response):
    start_response("200 OK", [("Content-Type", "text/plain")])
    return environ["wsgi.file_wrapper"](FILES[environ["PATH_INFO"]])
if sys.argv[1] == "waitress":
    import waitress
    server = waitress.create_server(app, host="127.0.0.1", port=0)
    port, serve = server.effective_port, server.run
else:
    server = make_server("127.0.0.1", 0, app)
    port, serve = server.server_port, server.serve_forever
threading.Thread(target=serve, daemon=True).start()
def fetch(path):
    client = http.client.HTTPConnection("127.0.0.1", port)
    client.request("GET", path)
    return client.getresponse().read()
print(all([fetch(path) == DATA for path in FILES]), FILES["/spool"]._rolled)
"""

ASGI = """
import asyncio
from tbprof.middleware import ASGIMiddleware
async def app(scope, receive, send):
    await send({"type": "http.response.start", "status": 200, "headers": [(b"content-type", b"text/plain")]})
    await send({"type": "http.response.body", "body": b"12345", "more_body": True})
    with open(__file__, "rb") as file:
        await send({"type": "http.response.zerocopysend", "file": file, "offset": 5})
async def send(message): pass
scope = {"type": "http", "method": "GET", "path": "/", "headers": [("accept", "*/*")]}
asyncio.run(ASGIMiddleware(app)(scope, None, send))
"""


@pytest.mark.parametrize("server", ["wsgiref", pytest.param("waitress", marks=pytest.mark.heavy)])
def test_wsgi(server, tmp_path):
    write_program(tmp_path, WSGI)
    run = record("both", "--", PYTHON, "-bb", "app.py", server, cwd=tmp_path)
    assert run.stdout.startswith("True False\n")
    assert [row["bytes"] for row in run.report()["routes"]] == [50_000] * 6


def test_asgi(tmp_path):
    size = write_program(tmp_path, ASGI).stat().st_size
    run = record("both", "--", PYTHON, "-bb", "app.py", cwd=tmp_path)
    assert [(row["bytes"], row["errors"]) for row in run.report()["routes"]] == [(size, 0)]
