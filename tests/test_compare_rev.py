"""`compare --rev` and `compare --drive`, on real repositories and servers."""

import json
import os
import shlex
import venv

import pytest
from checkouts import commit_all, edit, git, state_of, tensorboard_checkout
from support import PYTHON, need, refusal, tbprof, write_program

from tbprof.compare.revision import copied
from tbprof.traffic.sample_logs import write_sample_logs

APP = """
    import sys
    from wsgiref.simple_server import make_server
    import shop

    PATHS = ["/page", "/once"]  # a report shows only those words of a path that the program has

    def app(environ, start_response):
        with open(sys.argv[1], "a") as log:
            print(shop.VERSION, open("settings.local").read(), file=log)
        start_response("200 OK", [])
        return [shop.VERSION.encode()]

    make_server("127.0.0.1", 0, app).serve_forever()
"""
# Asks for /page twice, and for /once only the first time that it is run.
DRIVER = """
    import http.client, os, sys
    paths = ["/page", "/page"] + ["/once"] * (not os.path.exists("was-run"))
    open("was-run", "w").close()
    for path in paths:
        connection = http.client.HTTPConnection(os.environ["TBPROF_URL"].removeprefix("http://"))
        connection.request("GET", path)
        print("noise", connection.getresponse().read())
"""
QUICK = ["--rounds=2", "--repeat=1", "--json"]


@pytest.fixture
def repository(tmp_path):
    need("git")
    root = tmp_path / "shop"
    write_program(root, APP, "web/app.py")
    write_program(root, "VERSION = 'old'", "src/shop/__init__.py")
    write_program(root, "*.local\n.venv\n", ".gitignore")
    write_program(root, "", "gone.py")
    commit_all(root)
    write_program(root, "settings", "web/settings.local")
    edit(root / "src/shop/__init__.py", "old", "new")
    (root / "gone.py").unlink()
    return root


def test_each_tree_has_its_own_code_and_both_have_the_data(repository, tmp_path):
    library = tmp_path / "library"
    write_program(library, "old", "lib.py")
    commit_all(library)
    git(repository, "-c", "protocol.file.allow=always", "submodule", "add", str(library))
    git(repository, "commit", "--message=library")
    for name in ("library/lib.py", "added.py", "plugins/new.py", "logs/events", "web/__pycache__/app.pyc"):
        write_program(repository, "new", name)
    before = state_of(repository)

    def files(tree):
        found = {os.path.join(folder, name) for folder, _, names in os.walk(tree, followlinks=True) for name in names}
        return {os.path.relpath(path, tree) for path in found} - {".gitignore", ".gitmodules"}

    with copied("HEAD", repository / "web") as trees:
        shared = {"web/app.py", "web/settings.local", "src/shop/__init__.py", "library/lib.py", "logs/events"}
        assert files(trees.base) == {*shared, "gone.py"}
        assert files(trees.head) == {*shared, "added.py", "plugins/new.py"}
        assert [(tree / "library/lib.py").read_text() for tree in (trees.base, trees.head)] == ["old", "new"]
        assert trees.differ
    assert not trees.base.exists()
    assert state_of(repository) == before
    (library / "lib.py").touch()
    with copied("HEAD", library) as trees:
        assert not trees.differ


def test_a_command_runs_each_trees_code_though_the_work_tree_is_installed(repository, tmp_path):
    venv.create(repository / ".venv", symlinks=True)
    [packages] = (repository / ".venv").glob("lib/*/site-packages")
    (packages / "editable.pth").write_text(str(repository / "src"))
    (tmp_path / "paths.txt").write_text("/")
    before = state_of(repository)
    command = ["../.venv/bin/python", repository / "web/app.py", "../../log"]
    options = ["--rev=HEAD", "--replay", tmp_path / "paths.txt", *QUICK, "--", *command]
    done = tbprof("compare", *options, cwd=repository / "web", env={"PYTHONDONTWRITEBYTECODE": ""})
    result = json.loads(done.stdout)
    turns = ["old", "new", "new", "old", "new", "old", "old", "new"]
    assert (tmp_path / "log").read_text().splitlines() == [f"{version} settings" for version in turns]
    assert ([route["bodies"] for route in result["routes"]], result["warnings"]) == (["differ"], [])
    assert result["base"].startswith(f"HEAD ({git(repository, 'rev-parse', 'HEAD')[:10]}): ../.venv/bin/python")
    assert state_of(repository) == before


@pytest.mark.parametrize(
    "folder, arguments, message",
    [
        ("shop", ["--rev=nowhere", "--", PYTHON], "--rev nowhere is not a commit"),
        ("shop", ["--rev=--all", "--", PYTHON], "--rev --all is not a commit"),
        ("shop", ["--rev=HEAD", "--logdir=logs"], "--rev needs a command after --, or a TensorBoard checkout"),
        (".", ["--rev=HEAD", "--", PYTHON], "--rev: git failed"),
    ],
)
def test_a_revision_that_cannot_be_had(repository, folder, arguments, message):
    outside_any = {"GIT_CEILING_DIRECTORIES": str(repository.parent.parent)}
    assert message in refusal("compare", "--tour", *arguments, cwd=repository.parent / folder, env=outside_any)


def driven(repository, command):
    (repository / "src/shop").rename(repository / "web/shop")
    server = shlex.join([PYTHON, "app.py", "log"])
    options = ["--base", server, "--head", server, "--drive", command, *QUICK]
    return tbprof("compare", *options, cwd=repository / "web", check=False)


def test_a_driver_is_timed_whole_and_by_the_routes_that_it_always_reaches(repository):
    write_program(repository / "web", DRIVER, "driver.py")
    done = driven(repository, f"{shlex.quote(PYTHON)} -S driver.py")
    result = json.loads(done.stdout)
    whole, page = result["routes"]
    assert [(row["method"], row["route"], row["requests"], row["bodies"]) for row in (whole, page)] == [
        ("", "the --drive command", 1, "unseen"),
        ("GET", "/page", 2, "unseen"),
    ]
    assert 0 < page["warm"]["base"] < whole["warm"]["base"]
    assert result["warnings"] == ["not judged, as the command did not reach them in every pass: GET /once"]
    assert (done.returncode, len((repository / "web/log").read_text().splitlines())) == (0, 2 * 2 * 2 * 2 + 1)


def test_a_driver_that_fails_gives_no_verdict(repository):
    done = driven(repository, "echo no such button; exit 3")
    assert (done.returncode, done.stdout) == (2, "")
    assert "--base: the --drive command exited with status 3.\nno such button" in done.stderr


@pytest.mark.heavy
def test_a_tensorboard_checkout_is_compared_with_its_last_commit(tmp_path):
    need("git")
    checkout = tensorboard_checkout(tmp_path / "checkout")
    commit_all(checkout)
    edit(checkout / "tensorboard/plugins/scalar/scalars_plugin.py", "x.step, x.value", "x.step, -x.value")
    write_sample_logs(tmp_path / "logs", steps=5)
    before = state_of(checkout)
    flags = ["--logdir", "../logs", "--host=127.0.0.1", "--load_fast=false"]
    done = tbprof("compare", "--rev=HEAD", "--tour", "--route=plugin/scalars", *QUICK, *flags, cwd=checkout)
    bodies = {route["route"]: route["bodies"] for route in json.loads(done.stdout)["routes"]}
    assert bodies == {"/data/plugin/scalars/tags": "same", "/data/plugin/scalars/scalars_multirun": "differ"}
    assert state_of(checkout) == before
