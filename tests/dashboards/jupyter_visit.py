import re

from using import answer, errors

COMMAND = [
    *["jupyter", "notebook", "--no-browser", "--allow-root", "--ip=127.0.0.1", "--port={port}"],
    *["--IdentityProvider.token=test", "--LabApp.extension_manager=readonly", "--LabApp.news_url="],
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    *["--ServerApp.jpserver_extensions=jupyter_lsp=False", "--ServerApp.jpserver_extensions=voila=False"],
]
MOVED = "ipykernel", "XCachingCompiler"
CELL = "rerun jupyter_app.ipynb cell"
SLOW = f"{CELL} [2]", "load_sales"
UNITS = {f"{CELL} [1]": (1, 0), f"{CELL} [2]": (1, 1), f"{CELL} [3]": (1, 1), f"{CELL} [4]": (1, 1)}
IGNORED = r"^(GET|POST|PUT|PATCH|WS) |\((widget|front end)\)"
ANSWERS = [
    "defined: both",
    "sales: 42",
    "awaited: once",
    ["Cell In[4]"],
]
BRIEF = """
    from jupyter_client.manager import start_new_kernel

    manager, client = start_new_kernel()
    client.execute_interactive("print(42)", timeout=60)
    client.stop_channels()
    manager.shutdown_kernel()
"""


def open_notebook(page, url):
    """The page says "idle" before it has a kernel, and drops what it is told to run then."""
    frames = []
    page.on("websocket", lambda socket: socket.on("framereceived", lambda frame: frames.append(frame)))
    with page.expect_websocket(lambda socket: "/channels" in socket.url) as opened:
        page.goto(url)
    while not any("kernel_info_reply" in str(frame) for frame in frames):
        opened.value.wait_for_event("framereceived")
    page.locator(".jp-Notebook-ExecutionIndicator[data-status=idle]").wait_for(state="attached")


def visit(page, url):
    open_notebook(page, f"{url}/notebooks/jupyter_app.ipynb?token=test")
    page.get_by_role("menuitem", name="Run", exact=True).click()
    page.locator("#jp-mainmenu-run").get_by_text("Run All Cells", exact=True).click()
    for start in ("defined", "sales", "awaited"):
        yield answer(page, start)
    # The page draws a traceback bit by bit.
    errors_shown = page.locator("[data-mime-type='application/vnd.jupyter.stderr']")
    traceback = errors_shown.filter(has_text="ValueError: no such region").inner_text()
    yield re.findall(r"(?m)^(?:Cell|File) [^,]*", traceback)


def check(run, report):
    assert errors(report) == {f"{CELL} [4]": 1}
    assert report.function("load_sales")["file"] == "jupyter_app.ipynb cell [1]"
