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


def visit(page, url):
    page.goto(f"{url}/notebooks/jupyter_app.ipynb?token=test")
    page.locator(".jp-Notebook-ExecutionIndicator[data-status=idle]").wait_for(state="attached")
    page.get_by_role("menuitem", name="Run", exact=True).click()
    page.get_by_text("Run All Cells", exact=True).click()
    for start in ("defined", "sales", "awaited"):
        yield answer(page, start)
    traceback = page.locator("[data-mime-type='application/vnd.jupyter.stderr']").inner_text()
    yield re.findall(r"(?m)^(?:Cell|File) [^,]*", traceback)


def check(run, report):
    assert errors(report) == {f"{CELL} [4]": 1}
    assert report.function("load_sales")["file"] == "jupyter_app.ipynb cell [1]"
