from using import answer, click, errors, press

SERVE = ["--address=127.0.0.1", "--port={port}", "--allow-websocket-origin=127.0.0.1:{port}"]
COMMAND = ["bokeh", "serve", "bokeh_app.py", *SERVE]
MOVED = "bokeh", "_wrap_session_callback"
SLOW = "callback on_go", "fetch_prices"
UNITS = {
    "GET /bokeh_app": (1, 1),
    "callback audit": (2, 2),
    "callback on_go": (2, 2),
    "callback Filter.changed": (1, 1),
    "callback reset": (1, 1),
    "callback start": (1, 0),
    "callback tick": (3, 3),
    "callback later": (1, 1),
    "callback fail": (1, 0),
}
IGNORED = r"^GET (?!/bokeh_app$)|^WS |\(bokeh\)"
ANSWERS = [
    "loaded: empty",
    "prices 1: 42",
    "prices 2: 42",
    "region north: chosen",
    "region all: chosen",
    "ticked: thrice",
]
BRIEF = """
    import sys
    import threading
    from bokeh.server.server import Server
    from urllib.request import ProxyHandler, build_opener

    def build(document):
        document.add_next_tick_callback(lambda: (print(42), server.io_loop.add_callback(server.io_loop.stop)))

    server = Server({"/": build}, address="127.0.0.1", port=int(sys.argv[1]))
    server.start()
    load = build_opener(ProxyHandler({})).open
    threading.Thread(target=load, args=[f"http://127.0.0.1:{server.port}/"], daemon=True).start()
    server.io_loop.start()
"""


def visit(page, url):
    page.goto(f"{url}/bokeh_app")
    yield answer(page, "loaded")
    yield press(page, "Go", "prices 1")
    yield press(page, "Go", "prices 2")
    page.get_by_label("Region").fill("north")
    page.get_by_label("Region").press("Enter")
    yield answer(page, "region north")
    yield press(page, "Reset", "region all")
    click(page, "Fail")
    yield press(page, "Start", "ticked")


def check(run, report):
    assert errors(report) == {"callback fail": 1}
