"""Headless browsers, for pages that must raise no error and ask the network for nothing."""

import contextlib
import functools
import os

import pytest
from support import need

WIDE = {"width": 1360, "height": 900}
PHONE = {"width": 390, "height": 800}

_CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
]
_FIREFOX_PREFERENCES = {"network.dns.disabled": True, "toolkit.telemetry.enabled": False}

_running = []


@contextlib.contextmanager
def _playwright():
    """A thread can run only one, and the dashboards' tests keep theirs until the end."""
    with contextlib.ExitStack() as stack:
        if not _running:
            _running.append(stack.enter_context(pytest.importorskip("playwright.sync_api").sync_playwright()))
            stack.callback(_running.clear)
        yield _running[0]


@contextlib.contextmanager
def chromium():
    path = os.environ.get("TBPROF_TEST_CHROMIUM") or need("chromium", "chromium-browser", "google-chrome")
    with _playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=_CHROMIUM_FLAGS)


@contextlib.contextmanager
def firefox():
    """A stock build. This channel steers it by WebDriver BiDi, where the others need Playwright's patched one."""
    path = need("firefox-esr", "firefox")
    with _playwright() as playwright:
        yield playwright.firefox.launch(
            channel="moz-firefox", executable_path=path, firefox_user_prefs=_FIREFOX_PREFERENCES
        )


@functools.cache
def _tab(browser):
    """One for all visits, as opening a tab costs more than most tests do."""
    return browser.new_page(viewport=WIDE)


@contextlib.contextmanager
def visit(browser, url, *, may_load=None, viewport=WIDE, may_log=()):
    """`may_load` is what the URLs of its requests may begin with. By default it may load only itself.

    `may_log` has texts of the errors that are expected in the console.
    """
    page = _tab(browser)
    faults = []
    allowed = may_load or url.partition("#")[0]

    def check_request(request):
        if not request.url.startswith((allowed, "data:")):
            faults.append(f"asked for {request.url}")

    def check_message(message):
        """What the page's own security policy blocks is reported here."""
        if message.type == "error" and not any(text in message.text for text in may_log):
            faults.append(message.text)

    listeners = {
        "request": check_request,
        "console": check_message,
        "pageerror": lambda error: faults.append(error.stack or error.message),
        "dialog": lambda dialog: (faults.append(f"dialog: {dialog.message}"), dialog.dismiss()),
    }
    for event, listener in listeners.items():
        page.on(event, listener)
    try:
        page.set_viewport_size(viewport)
        page.goto(url)
        yield page
    finally:
        page.goto("about:blank")
        for event, listener in listeners.items():
            page.remove_listener(event, listener)
        assert not faults, "\n".join(faults)
