import pytest
from browser import chromium, firefox, visit

from tbprof.analysis.profile_analysis import Analysis
from tbprof.render.html.report import to_html


@pytest.fixture(scope="package", params=[chromium, pytest.param(firefox, marks=pytest.mark.heavy)])
def browser(request):
    with request.param() as started:
        yield started


@pytest.fixture
def show(browser, tmp_path):
    """`with show(page's text or a Profile) as page`."""

    def opened(content, fragment="", **options):
        path = tmp_path / "page.html"
        path.write_text(content if isinstance(content, str) else to_html(Analysis(content)), encoding="utf-8")
        return visit(browser, path.as_uri() + fragment, **options)

    return opened
