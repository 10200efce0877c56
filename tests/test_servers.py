"""Requests are counted and labelled exactly on real servers, under concurrent clients."""

import itertools
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import PYTHON, ROOT, eventually, fetch, free_port, is_running, launch, write_program

APPS = str(ROOT / "tests" / "apps")
CLIENTS, EACH = 16, 32
GUNICORN = ["gunicorn", "--bind=127.0.0.1:0", f"--pythonpath={APPS}"]
UVICORN = ["uvicorn", "--host=127.0.0.1", "--port=0", f"--app-dir={APPS}", "--no-access-log"]
FLASK = ["flask", f"--app={APPS}/flask_app.py", "run", "--host=127.0.0.1", "--port=0"]
SERVERS = {
    "werkzeug": FLASK,
    "gunicorn-sync": [*GUNICORN, "--workers=2", "flask_app:app"],
    "gunicorn-threads": [*GUNICORN, "--workers=2", "--threads=8", "--preload", "flask_app:app"],
    "gunicorn-gevent": [*GUNICORN, "--worker-class=gevent", "flask_app:app"],
    "uvicorn": [*UVICORN, "starlette_app:app"],
}


def answers(url):
    try:
        return fetch(url)
    except OSError:
        return None


def crowd(url, paths):
    with ThreadPoolExecutor(CLIENTS) as clients:
        return [status for status, _ in clients.map(fetch, (url + path for path in paths))]


MARKS = {
    ("wall", "werkzeug"): [pytest.mark.every_python],
    ("wall", "gunicorn-gevent"): [pytest.mark.every_python, pytest.mark.heavy],
    ("both", "gunicorn-threads"): [pytest.mark.every_python, pytest.mark.heavy],
    ("both", "uvicorn"): [pytest.mark.every_python, pytest.mark.heavy],
}


@pytest.mark.parametrize(
    "mode, server",
    [
        pytest.param(*case, marks=MARKS.get(case, pytest.mark.heavy))
        for case in itertools.product(["wall", "both"], SERVERS)
    ],
)
def test_counts_by_route_are_exact_under_concurrent_clients(mode, server, tmp_path):
    with launch(mode, "--", PYTHON, "-m", *SERVERS[server], cwd=tmp_path) as live:
        url = live.url()
        paths = [path for n in range(EACH) for path in (f"/user/name-{n}x?secret=hunter2", "/plain", "/stream")]
        assert crowd(url, [*paths, "/broken", "/missing/12"]) == [200] * len(paths) + [500, 404]
        live.process.terminate()
        run = live.wait()
    user = "GET /user/{name}" if server == "uvicorn" else "GET /user/<name>"
    report = run.report()
    counts = {user: EACH, "GET /plain": EACH, "GET /stream": EACH, "GET /broken": 1, "(no route)": 1}
    assert report.route_counts() == counts
    rows = {row["route"]: row for row in report["routes"]}
    assert [rows[route]["errors"] for route in ("/plain", "/broken", "(no route)")] == [0, 1, 1]
    assert (rows["/plain"]["bytes"], rows["/stream"]["bytes"]) == (5 * EACH, 10 * EACH)
    assert rows["/stream"]["p50"] >= 0.004
    assert report.warns("2 of 98 requests failed")
    assert not report.warns("without saving")
    for route, calls in ((user, 3), ("GET /plain", 1), ("GET /stream", 2)):
        assert run.report(f"--route={route}").calls("shared_work") == calls * EACH
    assert not any(b"hunter2" in path.read_bytes() for path in run.recording.glob("*.jsonl"))
    if mode == "both" or sys.version_info < (3, 15):
        # Waiting inside a request is that request's cost.
        handler = report.function("user")
        assert handler["ncalls"] == EACH
        assert 0.006 * EACH <= handler["cumtime"] <= rows[user[4:]]["total"] * 1.02


def test_a_framework_hook_leaves_no_trace_among_the_callers(tmp_path):
    with launch("wall", "--", *FLASK, cwd=tmp_path) as live:
        url = live.url()
        assert crowd(url, ["/plain", "/stream", "/stream"]) == [200] * 3
        run = live.stop()
    assert run.returncode == 0

    def callers(name):
        return {row["name"]: row["ncalls"] for row in run.report(f"--callers={name}").function(name)["callers"]}

    assert callers("Flask.full_dispatch_request") == {"Flask.wsgi_app": 3}
    assert callers("Flask.__call__") == {"WSGIRequestHandler.run_wsgi.<locals>.execute": 3}
    # Work done before Flask has routed the request belongs to the route too.
    assert run.report("--route=/stream").calls("Flask.wsgi_app") == 2


@pytest.mark.heavy
@pytest.mark.parametrize("stop", ["ctrl-c", "sigterm"])
def test_the_flask_reloader(stop, tmp_path):
    write_program(tmp_path, (ROOT / "tests" / "apps" / "flask_app.py").read_text())
    # Or the reloader would walk through every installed package, twice.
    unwatched = os.pathsep.join(f"{folder}*" for folder in (sys.prefix, sys.base_prefix, ROOT))
    flags = ["--reload", f"--exclude-patterns={unwatched}", "--host=127.0.0.1", "--port=0"]
    with launch("wall", "--", "flask", "run", *flags, cwd=tmp_path) as live:
        url = live.url()
        first = fetch(url + "/pid")[1]

        def reloaded():
            with (tmp_path / "app.py").open("a") as source:
                source.write("\n")
            return not is_running(int(first))

        eventually(reloaded)
        second = fetch(url + "/pid")[1]
        live.press_ctrl_c() if stop == "ctrl-c" else live.process.terminate()
        report = live.wait().report()
    assert first != second
    assert (report.route_counts(), report.calls("pid")) == ({"GET /pid": 2}, 2)
    assert not report.warns("without saving")
    assert not is_running(int(second))


@pytest.mark.heavy
@pytest.mark.parametrize(
    "command",
    [
        [*UVICORN, "--workers=2", "--port={port}"],
        ["gunicorn", "--bind=127.0.0.1:{port}", f"--pythonpath={APPS}", "--worker-class=asgi"],
    ],
    ids=["uvicorn-workers", "gunicorn-asgi"],
)
def test_asgi_workers(command, tmp_path):
    port = free_port()
    with launch("wall", "--", *(word.format(port=port) for word in command), "starlette_app:app", cwd=tmp_path) as live:
        url = f"http://127.0.0.1:{port}"
        eventually(lambda: answers(url + "/plain"))
        assert crowd(url, ["/plain"] * 19) == [200] * 19
        report = live.stop().report()
    assert (report.route_counts(), report.calls("shared_work")) == ({"GET /plain": 20}, 20)


@pytest.mark.heavy
def test_gunicorn_still_sends_files(tmp_path):
    with launch("wall", "--", *GUNICORN, "flask_app:app", cwd=tmp_path) as live:
        assert fetch(live.url() + "/file") == (200, b"0123456789")
        live.process.terminate()
        run = live.wait()
    report = run.report()
    assert (report["routes"][0]["bytes"], report.calls("Response.write_file")) == (10, 1)
    # The worker loads the application after the master has begun to listen, and that is start-up all the same.
    assert "flask_app.py" in {row["file"] for row in run.report("--activity=imports")["functions"]}


FRAMEWORKS = {
    "dash": (
        """
        import dash
        app = dash.Dash(__name__)
        app.layout = dash.html.Div("hello")
        app.run(host="127.0.0.1", port=PORT)
        """,
        ["/_dash-layout", "/some/page", "/other/page"],
        {"GET /_dash-layout": 1, "GET /<path:path>": 2},
        "Dash.index",
    ),
    "fastapi": (
        """
        import fastapi, uvicorn
        app, router = fastapi.FastAPI(), fastapi.APIRouter()
        @router.get("/files/{rest:path}")
        def files(rest): return rest
        app.include_router(router, prefix="/team/{team}")
        uvicorn.run(app, host="127.0.0.1", port=PORT)
        """,
        ["/team/red/files/a/b", "/team/blue/files/c"],
        {"GET /team/{team}/files/{rest:path}": 2},
        "files",
    ),
    "django": (
        """
        from django.conf import settings
        settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=["*"])
        from django import http, urls
        from django.core.wsgi import get_wsgi_application
        from wsgiref.simple_server import make_server
        def post(request, title): return http.HttpResponse(title)
        urlpatterns = [urls.path("post/<slug:title>", post)]
        make_server("127.0.0.1", PORT, get_wsgi_application()).serve_forever()
        """,
        ["/post/one", "/post/two"],
        {"GET /post/<slug:title>": 2},
        "post",
    ),
}


@pytest.mark.heavy
@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_routes_are_the_frameworks_own_rules(framework, tmp_path):
    source, paths, expected, handler = FRAMEWORKS[framework]
    write_program(tmp_path, source.replace("PORT", str(free_port())))
    (tmp_path / "paths.txt").write_text("\n".join(paths))
    with launch("wall", "--replay=paths.txt", "--", PYTHON, "app.py", cwd=tmp_path) as live:
        run = live.wait()
    assert run.returncode == 0
    assert run.report().route_counts() == expected
    assert {row["route"] for row in run.report("--activity=requests")["routes"]} == {name[4:] for name in expected}
    *_, last = expected
    assert run.report(f"--route={last}").calls(handler) == 2
