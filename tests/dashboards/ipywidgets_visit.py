from using import answer, errors, press

COMMAND = ["voila", "ipywidgets_app.ipynb", "--no-browser", "--Voila.ip=127.0.0.1", "--port={port}"]
MOVED = "ipywidgets", "register_callback"
SLOW = "callback on_go", "fetch_prices"
UNITS = {
    "rerun cell [1]": (1, 0),
    "rerun cell [2]": (1, 1),
    "rerun cell [3]": (1, 0),
    "callback on_go": (2, 2),
    "callback changed": (1, 1),
    "callback <lambda> at cell [2]:23": (1, 1),
    "callback on_fail": (1, 0),
    "callback show_plot": (1, 1),
    "callback plot": (1, 1),
}
IGNORED = r"^(GET|POST|WS) |\((widget|front end)\)"
ANSWERS = [
    "loaded: empty",
    "prices 1: 42",
    "prices 2: 42",
    "region north: chosen",
    "failing: now",
    "region all: chosen",
    "plot False: drawn",
    "plot True: drawn",
]
BRIEF = """
    import ipywidgets

    button = ipywidgets.Button()
    button.on_click(lambda button: print(42))
    button.click()
"""


def visit(page, url):
    page.goto(url)
    yield answer(page, "loaded")
    yield press(page, "Go", "prices 1")
    yield press(page, "Go", "prices 2")
    page.get_by_label("Region").fill("north")
    page.get_by_label("Region").press("Enter")
    yield answer(page, "region north")
    yield press(page, "Fail", "failing")
    yield press(page, "Reset", "region all")
    yield press(page, "Plot", "plot False")
    page.get_by_role("checkbox").check()
    yield answer(page, "plot True")


def check(run, report):
    assert errors(report) == {"callback on_fail": 1}
