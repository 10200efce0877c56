import pytest
from browser import chromium, firefox, visit
from support import profile_program

from tbprof.analysis.profile_analysis import Analysis
from tbprof.render.html.report import to_html

CACHE = """
    from tbprof.middleware import WSGIMiddleware
    cache = []

    def remember():
        cache.append(bytearray(5_000_000))

    def draw():
        return len(bytearray(80_000_000))

    def app(environ, start_response):
        remember() if environ["PATH_INFO"] == "/search" else draw()
        start_response("200 OK", [])
        yield b"ok"

    served = WSGIMiddleware(app)
    for path in ["/search"] * 12 + ["/render"]:
        body = served({"REQUEST_METHOD": "GET", "PATH_INFO": path}, lambda *_: None)
        list(body)
        body.close()
"""


SHOP = """
    import sqlite3, time
    from tbprof.middleware import WSGIMiddleware

    def query_db():
        time.sleep(0.03)

    def fetch_prices(number):
        key = "sk-live-secret"  # a private remark
        time.sleep(1 if number == 7 else 0.001)

    def item(number):
        query_db()
        fetch_prices(number)

    def books(number):
        for author in range(40):
            database.execute(f"SELECT slowly(0.004) WHERE {author} >= 0").fetchall()

    def app(environ, start_response):
        {"/item": item, "/books": books}[environ["PATH_INFO"]](environ["number"])
        start_response("200 OK", [])
        yield b"ok"

    database = sqlite3.connect(":memory:")
    database.create_function("slowly", 1, time.sleep)
    served = WSGIMiddleware(app)
    for path, count in (("/item", 15), ("/books", 3)):
        for number in range(count):
            body = served({"REQUEST_METHOD": "GET", "PATH_INFO": path, "number": number}, lambda *_: None)
            list(body)
            body.close()
"""


@pytest.fixture(scope="package", params=[chromium, pytest.param(firefox, marks=pytest.mark.heavy)])
def browser(request):
    with request.param() as started:
        yield started


@pytest.fixture(scope="package")
def memory_run(tmp_path_factory):
    pytest.importorskip("memray")
    return profile_program("memory", tmp_path_factory.mktemp("memory"), CACHE)


@pytest.fixture(scope="package")
def shop_run(tmp_path_factory):
    return profile_program("wall", tmp_path_factory.mktemp("shop"), SHOP)


@pytest.fixture
def show(browser, tmp_path):
    """`with show(page's text or a Profile) as page`."""

    def opened(content, fragment="", **options):
        path = tmp_path / "page.html"
        path.write_text(content if isinstance(content, str) else to_html(Analysis(content)), encoding="utf-8")
        return visit(browser, path.as_uri() + fragment, **options)

    return opened
