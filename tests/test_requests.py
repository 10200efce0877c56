"""The life of one request, and the middleware for servers that have no hook."""

import http.client
import subprocess
from urllib.parse import urlsplit

import pytest
from support import PYTHON, fetch, launch, profile_program, write_program

from tbprof.agent.work.route_names import from_pattern, with_prefix
from tbprof.recording.masking.urls import fold_ids

pytestmark = pytest.mark.every_python

WSGIREF = """
    import gzip, threading, time
    from socketserver import ThreadingMixIn
    from wsgiref.simple_server import WSGIServer, make_server
    from tbprof.middleware import WSGIMiddleware

    go_on = threading.Event()

    class Body:
        def __init__(self, fails):
            self.fails = fails
        def __iter__(self):
            yield b"first\\n"
            if self.fails:
                raise ValueError
            go_on.wait()
            time.sleep(0.1)
            yield b"second\\n"
        def close(self):
            print("closed")

    def app(environ, start_response):
        path = environ["PATH_INFO"]
        write = start_response("200 OK", [])
        if path in ("/go", "/café"):
            go_on.set()
        if path == "/write":
            write(b"written")
        if path in ("/gzip-none", "/gzip-one"):
            return [gzip.compress(b"[]" if path == "/gzip-none" else b"[1]")]
        if path == "/stuck":
            print("stuck")
            threading.Event().wait()
        return Body(path == "/fails") if path in ("/stream", "/fails") else [b"{}" if path == "/none" else b"one"]

    class Server(ThreadingMixIn, WSGIServer):
        daemon_threads = True

    server = make_server("127.0.0.1", 0, WSGIMiddleware(WSGIMiddleware(app)), Server)
    print(f"http://127.0.0.1:{server.server_port}")
    server.serve_forever()
"""


def open_response(url, path):
    connection = http.client.HTTPConnection(urlsplit(url).netloc)
    connection.request("GET", path)
    return connection


def test_a_request_lasts_until_its_body_is_sent_and_is_counted_once(tmp_path):
    write_program(tmp_path, WSGIREF)
    with launch("wall", "--", PYTHON, "app.py", cwd=tmp_path) as live:
        url = live.url()
        streaming = open_response(url, "/stream").getresponse()
        assert streaming.readline() == b"first\n"
        # wsgiref adds this header only for a body whose length is one.
        assert open_response(url, "/go").getresponse().headers["Content-Length"] == "3"
        assert streaming.read() == b"second\n"
        live.expect("closed")
        assert fetch(url + "/fails") == (200, b"first\n")
        live.expect("closed")
        assert fetch(url + "/write")[1] == b"writtenone"
        assert fetch(url + "/none")[1] == b"{}"
        zipped = [len(fetch(url + path)[1]) for path in ("/gzip-none", "/gzip-one")]
        assert fetch(url + "/caf%C3%A9/%1B%5B31m")[0] == 200
        stuck = open_response(url, "/stuck")
        live.expect("^stuck")
        run = live.stop()
        stuck.close()
    rows = {row["route"]: row for row in run.report()["routes"]}
    facts = {route: (r["count"], r["bytes"], r["errors"], r["empty"], r["unfinished"]) for route, r in rows.items()}
    assert facts == {
        "/stream": (1, 13, 0, 0, 0),
        "/go": (1, 3, 0, 0, 0),
        "/fails": (1, 6, 1, 0, 0),
        "/write": (1, 10, 0, 0, 0),
        "/none": (1, 2, 0, 1, 0),
        "/gzip-none": (1, zipped[0], 0, 1, 0),
        "/gzip-one": (1, zipped[1], 0, 0, 0),
        "/café/<id>": (1, 3, 0, 0, 0),
        "/stuck": (1, 0, 0, 0, 1),
    }
    assert (rows["/stream"]["first"] >= 0.1, rows["/stream"]["p50"]) == (True, None)
    assert run.report("--route=/stream").function("<built-in method time.sleep>")["tottime"] >= 0.1
    assert "/café/<id>" in (tmp_path / "profile-routes.txt").read_text()
    assert "\x1b" not in run.text()


STRICT_CALLERS = """
    import io, warnings, gevent.pywsgi, gevent.socket
    from wsgiref.util import FileWrapper, setup_testing_defaults
    from wsgiref.validate import validator
    from tbprof.middleware import WSGIMiddleware

    BODIES = {
        "/one": lambda: [b"hello world"],
        "/three": lambda: [b"aaaa", b"bbbb", b"cccc"],
        "/tuple": lambda: (b"ab", b"cd"),
        "/sized": lambda: type("Sized", (list,), {})([b"ab", b"cd"]),
        "/generator": lambda: (chunk for chunk in (b"ab", b"cd")),
        "/file": lambda: FileWrapper(io.BytesIO(b"abcd")),
    }

    def app(environ, start_response):
        start_response("200 OK", [("Content-Type", "text/plain")])
        return BODIES[environ["PATH_INFO"]]()

    warnings.simplefilter("error")
    server = gevent.pywsgi.WSGIServer(("127.0.0.1", 0), WSGIMiddleware(app), log=None)
    server.start()
    for path in BODIES:
        environ = {"PATH_INFO": path, "SCRIPT_NAME": "", "QUERY_STRING": ""}
        setup_testing_defaults(environ)
        body = validator(WSGIMiddleware(validator(app)))(environ, lambda *_: print)
        validated = b"".join(body)
        body.close()
        with gevent.socket.create_connection(server.address) as client, client.makefile("rb") as answer:
            client.sendall(f"GET {path} HTTP/1.0\\r\\n\\r\\n".encode())
            assert answer.read().partition(b"\\r\\n\\r\\n")[2] == validated == b"".join(BODIES[path]())
"""


def test_every_kind_of_body_passes_the_validator_and_a_server_that_walks_it_twice(tmp_path):
    run = profile_program("wall", tmp_path, STRICT_CALLERS)
    assert "Warning:" not in run.stderr and "Error" not in run.stderr
    sizes = {"/one": 11, "/three": 12, "/tuple": 4, "/sized": 4, "/generator": 4, "/file": 4}
    rows = {row["route"]: (row["count"], row["bytes"]) for row in run.report()["routes"]}
    assert rows == {path: (2, 2 * size) for path, size in sizes.items()}


NO_SERVER = """
    import asyncio
    from tbprof.middleware import ASGIMiddleware
    from tbprof.middleware import WSGIMiddleware

    def work():
        pass

    def wsgi(environ, start_response):
        assert set(environ["PATH_INFO"][1:].split("/")) <= {"x", "y"}
        work()
        start_response("200 OK", [])
        return [b"ok"]

    async def asgi(scope, receive, send):
        await asyncio.sleep(0)
        work()
        await send({"type": "http.response.start", "status": 200})
        await send({"type": "http.response.body", "body": b"ok"})

    async def send(message):
        pass

    async def overlap():
        app = ASGIMiddleware(ASGIMiddleware(asgi))
        scopes = [{"type": "http", "method": "PUT", "path": path} for path in ("/a", "/b", "/b")]
        await asyncio.gather(*(app(scope, None, send) for scope in scopes))

    asyncio.run(overlap())
    for number in range(COUNT):
        path = "".join("/x" if bit == "0" else "/y" for bit in f"{number:b}")
        body = WSGIMiddleware(wsgi)({"PATH_INFO": path}, lambda *_: None)
        assert list(body) == [b"ok"]
"""


@pytest.mark.parametrize("mode", ["wall", pytest.param("both", marks=pytest.mark.heavy)])
def test_middleware_and_the_limit_on_routes(mode, tmp_path):
    run = profile_program(mode, tmp_path, NO_SERVER.replace("COUNT", "1100"))
    counts = run.report().route_counts()
    assert (len(counts), counts["PUT /a"], counts["PUT /b"], counts["(other)"]) == (1001, 1, 2, 102)
    assert [run.report(f"--route={route}").calls("work") for route in ("PUT /b", "(other)")] == [2, 102]
    assert run.report().warns("limit of 1,000 paths")


def test_middleware_only_passes_calls_on_outside_a_run(tmp_path):
    program = write_program(tmp_path, NO_SERVER.replace("COUNT", "1") + "    assert type(body) is list\n")
    subprocess.run([PYTHON, program], check=True)


@pytest.mark.parametrize(
    "path, route",
    [
        ("", "/"),
        ("/data/plugin/scalars/tags", "/data/plugin/scalars/tags"),
        ("/api/v2/users/42/", "/api/v2/users/<id>/"),
        ("/day/2024-01-31", "/day/<id>"),
        ("/x/123e4567-e89b-12d3-a456-426614174000/y", "/x/<id>/y"),
        ("/commit/9fceb02d0ae5", "/commit/<id>"),
        ("/reset/Zk3mQ9vLx2PwR7tYb4Nc", "/reset/<id>"),
        ("/feedface/_dash-update-component", "/feedface/_dash-update-component"),
        ("/a/" + "b" * 5000, "/a/..."),
    ],
)
def test_ids_are_folded(path, route):
    assert fold_ids(path) == route


@pytest.mark.parametrize(
    "pattern, route",
    [(r"^/app/?$", "/app"), (r"/?", "/"), (r"^a/(?P<year>(19|20)[0-9)]{2})/x\.xml\Z", "a/<year>/x.xml")],
)
def test_a_regular_expression_reads_as_a_template(pattern, route):
    assert from_pattern(pattern) == route


def test_a_rule_keeps_the_mounts_above_it():
    assert (
        with_prefix("/t/red/7/f/a/b", "/f/{rest:path}", {"team": "red", "rest": "a/b"})
        == "/<id>/{team}/<id>/f/{rest:path}"
    )
    assert with_prefix("/items/3", "/items/{id:int}", {"id": 3}) == "/items/{id:int}"
