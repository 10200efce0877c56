"""Headless Chromium, for pages that must raise no error and ask the network for nothing."""

import contextlib
import os

import pytest
from support import need

_NAMES = ("chromium", "chromium-browser", "google-chrome")


@contextlib.contextmanager
def chromium():
    path = os.environ.get("TBPROF_TEST_CHROMIUM") or need(*_NAMES)
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


@contextlib.contextmanager
def visit(browser, url, *, may_load=None, **options):
    """`may_load` is what the URLs of its requests may begin with. By default it may load only itself."""
    page = browser.new_page(viewport={"width": 1360, "height": 900}, **options)
    faults = []
    allowed = may_load or url.partition("#")[0]

    def check(route):
        if route.request.url.startswith(allowed):
            route.continue_()
        else:
            faults.append(f"asked for {route.request.url}")
            route.abort()

    page.route("**/*", check)
    # What the page's own security policy blocks is reported here.
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("dialog", lambda dialog: (faults.append(f"dialog: {dialog.message}"), dialog.dismiss()))
    try:
        page.goto(url)
        yield page
    finally:
        page.close()
        assert faults == []
