"""tbprof.profile(), in plain Python and inside a tbprof run. The tests of its parts are in blocks/plain.py."""

import re
import shutil
import subprocess

import pytest
from support import PYTHON, ROOT, profile_program, record
from test_pytest_plugin import ALONE, PLUGIN, QUIET, run_pytest, with_suites

pytestmark = pytest.mark.every_python

INSIDE_A_REQUEST = """
    import asyncio, flask, shop, tbprof
    from starlette.applications import Starlette
    from starlette.responses import Response
    from starlette.routing import Route

    def say(run):
        print("counted", run.calls(shop.price), run.query_count)

    app = flask.Flask(__name__)
    @app.route("/cart/<int:number>")
    def cart(number):
        shop.total(1)
        with tbprof.profile() as run:
            shop.total(number)
        shop.total(2)
        say(run)
        return ""

    def around_routing(environ, start_response):
        with tbprof.profile() as run:
            body = inner(environ, start_response)
        say(run)
        return body
    inner, app.wsgi_app = app.wsgi_app, around_routing

    async def later(request):
        with tbprof.profile() as run:
            await asyncio.sleep(0.02)
            shop.total(5)
        await asyncio.sleep(0)
        shop.total(2)
        say(run)
        return Response()

    for number in (10, 20):
        app.test_client().get(f"/cart/{number}").close()
    scope = {"type": "http", "method": "GET", "path": "/later", "headers": []}
    asyncio.run(Starlette(routes=[Route("/later", later)])(scope, None, lambda message: asyncio.sleep(0)))
"""


def test_in_plain_python(tmp_path):
    run = run_pytest(tmp_path, "plain.py")
    assert run.returncode == 0, run.stdout


@pytest.mark.heavy
def test_the_same_inside_a_run(tmp_path):
    command = [PYTHON, "-m", "pytest", "-p", "no:tbprof", *QUIET, "plain.py"]
    record("both", "--", *command, cwd=with_suites(tmp_path), env=ALONE)


@pytest.mark.parametrize("mode", ["both", pytest.param("wall", marks=pytest.mark.heavy)])
def test_inside_a_request_both_the_block_and_the_run_are_right(tmp_path, mode):
    run = profile_program(mode, with_suites(tmp_path), INSIDE_A_REQUEST)
    assert re.findall(r"counted (\d+) \1\n", run.stdout) == ["10", "13", "20", "23", "5"]
    report = run.report()
    assert report.route_counts() == {"GET /cart/<int:number>": 2, "GET /later": 1}
    queries = {
        row["route"]: (row["count"], row["most_in_a_unit"]) for row in report["queries"] if "select" in row["statement"]
    }
    assert queries == {"GET /cart/<int:number>": (36, 23), "GET /later": (7, 7)}
    cart = run.report("--route", "GET /cart/<int:number>")
    assert (cart.calls("price"), cart.calls("cart"), report.calls("price"), report.calls("later")) == (36, 2, 43, 1)
    assert next(row["wait"] for row in report["routes"] if row["route"] == "/later") >= 0.019


def test_importing_the_package_imports_nothing_else():
    source = "import sys; before = set(sys.modules); import tbprof; print(set(sys.modules) - before)"
    assert subprocess.check_output([PYTHON, "-c", source], text=True) == "{'tbprof'}\n"


def test_the_examples_of_the_docs_run(tmp_path):
    page = (ROOT / "docs" / "blocks.md").read_text()
    examples = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert len(examples) == 4
    shutil.copy(ROOT / "tests" / "blocks" / "shop.py", tmp_path)
    (tmp_path / "test_shop.py").write_text("\n".join(example for example in examples if "%%" not in example))
    run = run_pytest(tmp_path, *PLUGIN, "test_shop.py")
    (message,) = re.findall(r"```text\n(tbprof: .*?)```", page, re.DOTALL)
    assert message in run.stdout and "1 failed, 1 passed" in run.stdout, run.stdout
    assert (tmp_path / "profiles" / ".tbprof").is_dir()
