import os
import re

from using import answer, click, errors, row

COMMAND = [
    *["streamlit", "run", "streamlit_app.py", "--server.address=127.0.0.1", "--server.port={port}"],
    *["--server.headless=true", "--browser.gatherUsageStats=false", "--server.fileWatcherType=none"],
]
MOVED = "streamlit", "exec_func_with_error_handling"
SALES, ENDINGS = "rerun streamlit_app.py [sales]", "rerun streamlit_pages/endings.py"
SLOW = SALES, "load_sales"
# Each unit's count, and how often it calls `work` in all.
UNITS = {
    SALES: (4, 10),
    "callback count": (2, 2),
    "callback <lambda> at streamlit_app.py:32": (2, 2),
    "rerun streamlit_app.py [ticker]": (2, 2),
    "rerun streamlit_app.py [details]": (1, 1),
    ENDINGS: (6, 0),
}
ANSWERS = [
    "sales 0: 42 in ['north', 'south']",
    "sales 1: 42 in ['north', 'south']",
    "sales 2: 42 in ['north', 'south']",
    "ticks 1: in a fragment",
    "ticks 2: in a fragment",
    "dialog False: open",
    "dialog True: open",
    "endings False: ready",
    "spinning: on",
    "stopped: early",
    ["streamlit_app.py", "endings.py"],
    "endings True: ready",
]
BRIEF = """
    from streamlit.testing.v1 import AppTest

    source = "import streamlit as st; st.button('Go', on_click=lambda: st.text(42))"
    print(AppTest.from_string(source, default_timeout=60).run().button[0].click().run().text[0].value)
"""


def visit(page, url):
    def settled(start):
        text = answer(page, start)
        page.locator("[data-test-script-state=notRunning]").wait_for(state="attached")
        return text

    page.goto(url)
    yield settled("sales 0")
    for button, start in [
        *[("Go", "sales 1"), ("Go", "sales 2"), ("Tick", "ticks 1"), ("Tick", "ticks 2")],
        *[("Open", "dialog False"), ("More", "dialog True")],
    ]:
        click(page, button)
        yield settled(start)
    page.goto(f"{url}/endings")
    yield settled("endings False")
    click(page, "Spin")
    yield answer(page, "spinning")
    click(page, "Stop here")
    yield settled("stopped")
    click(page, "Fail")
    traceback = page.get_by_test_id("stException").locator("code").inner_text()
    yield [os.path.basename(path) for path in re.findall('File "(.*?)"', traceback) if "/streamlit/" not in path]
    click(page, "Again")
    yield settled("endings True")


def check(run, report):
    assert errors(report) == {ENDINGS: 1}
    assert row(report, ENDINGS)["interrupted"] == 1
