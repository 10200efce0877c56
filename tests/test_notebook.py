"""%%tbprof in a real kernel, and its output in a browser."""

import re

import pytest
from browser import chromium, visit
from support import ROOT

pytestmark = [pytest.mark.heavy, pytest.mark.xdist_group("notebook")]

(EXAMPLE,) = re.findall(r"```python\n(%%tbprof.*?)```", (ROOT / "docs" / "blocks.md").read_text(), re.DOTALL)
CELLS = {
    "load": "%load_ext tbprof\nimport shop, time",
    "define": "def nap():\n    time.sleep(0.3)  # </pre><script>",
    "example": EXAMPLE,
    "result": "run.calls(shop.price), run.query_count, small",
    "earlier": "%%tbprof\n\nnap();",
    "raises": "%%tbprof failed\nshop.total(2)\n1 / 0",
    "kept": "failed.query_count",
    "awaits": "%%tbprof\nimport asyncio\nawait asyncio.sleep(0)",
    "misused": "%%tbprof --fast\npass",
}


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    """Of each cell, by their types."""
    nbclient, v4 = pytest.importorskip("nbclient"), pytest.importorskip("nbformat.v4")
    notebook = v4.new_notebook(cells=[v4.new_code_cell(source) for source in CELLS.values()])
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(ROOT / "tests" / "blocks"))
        patch.setenv("IPYTHONDIR", str(tmp_path_factory.mktemp("ipython")))
        nbclient.NotebookClient(notebook, allow_errors=True).execute()
    return {name: {o.output_type: o for o in cell.outputs} for name, cell in zip(CELLS, notebook.cells, strict=True)}


def text(outputs, cell, kind="display_data"):
    return outputs[cell][kind].data["text/plain"]


def test_a_cell_shows_its_finding_and_its_lines_and_keeps_its_value(outputs):
    assert re.search(r"1\. cell \[3\]: .*20,010", text(outputs, "example"))
    assert re.search(r"cell \[3\]:3 +[\d.]+ m?s  large = shop.total\(20_000\)", text(outputs, "example"))
    assert text(outputs, "example", "execute_result") == "19990"
    assert text(outputs, "result", "execute_result") == "(20010, 20010, 10)"


def test_a_finding_in_an_earlier_cell_has_that_cells_line(outputs):
    assert re.search(r"cell \[5\]:3 +\d+ ms  nap\(\);", text(outputs, "earlier"))
    assert re.search(r"cell \[2\]:2 +time.sleep\(0.3\).*<- 1", text(outputs, "earlier"))
    assert "<script>" not in outputs["earlier"]["display_data"].data["text/html"]


def test_an_exception_is_shown_after_the_result(outputs):
    assert list(outputs["raises"]) == ["display_data", "error"]
    assert (outputs["raises"]["error"].ename, text(outputs, "kept", "execute_result")) == ("ZeroDivisionError", "2")


def test_what_it_cannot_run_gets_one_sentence(outputs):
    assert "a magic cannot await" in outputs["awaits"]["stream"].text
    assert "%%tbprof [--mode sample] [NAME]" in outputs["misused"]["stream"].text


def test_the_page_opens_on_the_flame_graph_and_its_links_work(outputs, tmp_path):
    (tmp_path / "cell.html").write_text("<!doctype html>" + outputs["example"]["display_data"].data["text/html"])
    with chromium() as browser, visit(browser, (tmp_path / "cell.html").as_uri()) as page:
        frame = page.frame_locator("iframe")
        frame.locator("#flame [role=application]").get_by_text("cell [3]").first.wait_for()
        frame.get_by_role("link", name="Functions").click()
        frame.locator("#function-table").get_by_text("cell [3]").first.wait_for()
