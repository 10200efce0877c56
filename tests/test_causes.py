"""`hot` and `wait` on real programs, and the command that the first screen ends in."""

import re
import shlex
import shutil
import subprocess

import pytest
from support import PYTHON, ROOT, record, tbprof, write_program

CAUSES = ROOT / "tests" / "causes"
WAITS = {
    "sleeping": "a sleep",
    "reading": "a socket",
    "locking": "a lock",
    "spawning": "a child process",
    "querying": "a database",
}


def recorded(mode, folder, program, *arguments):
    shutil.copy(CAUSES / program, folder)
    return record(mode, "--", "python", program, *arguments, cwd=folder)


def top_finding(report, path):
    return next(finding for finding in report["findings"] if f"GET /{path}" in finding["routes"])


def comment_at(finding):
    return (CAUSES / finding["file"]).read_text().splitlines()[finding["line"] - 1].partition("# ")[2]


@pytest.fixture(scope="module", params=["wall", pytest.param("both", marks=pytest.mark.heavy), "sample"])
def shop(request, tmp_path_factory):
    return recorded(request.param, tmp_path_factory.mktemp("shop"), "shop.py")


@pytest.fixture(scope="module")
def report(shop):
    return shop.report()


@pytest.mark.every_python
@pytest.mark.parametrize(("view", "what"), WAITS.items())
def test_a_wait_is_put_in_words_at_the_line_that_asked(view, what, report):
    finding = top_finding(report, view)
    assert (finding["kind"], finding["function"], comment_at(finding)) == ("wait", view, what)
    assert what.removeprefix("a ") in finding["text"] or finding["statement"]


@pytest.mark.parametrize(
    ("view", "way"),
    [
        ("wrapped", "via wrapped > chart > query"),
        ("recursive", "via recursive > visit > walk"),
        ("pooled", "via pooled"),
    ],
)
def test_work_is_traced_from_its_handler(view, way, shop):
    finding = top_finding(shop.report(f"--route=/{view}"), view)
    assert (finding["kind"], finding["function"]) == ("hot", "burn")
    assert way in finding["text"]


def test_one_cause_is_one_finding_however_many_routes_it_slows(shop, report):
    (finding,) = [finding for finding in report["findings"] if finding["function"] == "burn"]
    assert sorted(finding["routes"]) == ["GET /pooled", "GET /recursive", "GET /wrapped"]
    alone = {route: top_finding(shop.report(f"--route={route}"), route[5:])["seconds"] for route in finding["routes"]}
    assert alone[finding["route"]] == max(alone.values())
    assert finding["seconds"] == pytest.approx(sum(alone.values()))


def test_findings_are_ranked_and_claim_no_more_than_their_routes_took(report):
    gains = [finding["gain"] for finding in report["findings"]]
    assert gains == sorted(gains, reverse=True)
    totals = {f"GET {row['route']}": row["total"] for row in report["routes"]}
    for row in report["routes"]:
        assert row["kind"] == "http"
        assert row["work"] + row["wait"] + row["profiler_cost"] == pytest.approx(row["total"], rel=0.01)
        finding = top_finding(report, row["route"][1:])
        assert 0 < finding["seconds"] <= sum(totals[route] for route in finding["routes"])
    assert all(0 <= row["tottime"] <= row["cumtime"] for row in report["functions"])


def test_the_summary_opens_on_the_diagnosis(shop):
    lines = shop.stdout.splitlines()
    end = next(number for number, line in enumerate(lines, 1) if line.startswith("Next: tbprof "))
    assert end <= 25
    assert max(map(len, lines[:end])) <= 100
    assert lines[0].endswith("8 requests" + ", times corrected for tracing" * ("tbprof sample" not in lines[0]))
    assert re.search(r"is:  [\d.]+ m?s of work \+ [\d.]+ m?s of waits.* \+ [\d.]+ m?s for the profiler", shop.stdout)


def test_no_share_rises_along_a_chain(shop):
    chains = re.findall(r"(?:in|and): +(.* > .*)", shop.text("--route=/wrapped").partition("Routes by")[2])
    assert chains
    for chain in chains:
        shares = list(map(int, re.findall(r"(\d+)%", chain)))
        assert shares == sorted(shares, reverse=True)
        assert "wrapper" not in chain


def test_naming_a_route_shows_what_its_slowest_unit_did(shop):
    section = shop.text("--route=/sleeping").partition("Why the slowest were slow")[2].partition("\n\n")[0]
    assert "GET /sleeping: the first request took" in section
    assert re.search(r"shop.sleeping +shop.py:\d+\n.* time.sleep", section)


def run_next(command, cwd):
    done = subprocess.run(command, shell=True, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_next_command_times_the_lines_of_the_top_finding(tmp_path):
    folder = tmp_path / "it's here"
    folder.mkdir()
    run = recorded("wall", folder, "shop.py", "3")
    report = run.report()
    assert report["next"].startswith("tbprof report ")  # this process is in another folder
    assert "time.sleep" in run_next(report["next"], ROOT)
    (command,) = re.findall(r"^Next: (.*)", run.stdout, re.MULTILINE)
    assert command == "tbprof lines --function shop.py:sleeping -- python shop.py 3"
    assert re.search(r"sleep\(WAIT\)  # a sleep", run_next(command, folder))


def test_the_cpu_clock_finds_work_and_no_waits(tmp_path):
    report = recorded("cpu", tmp_path, "shop.py", "/wrapped", "/sleeping").report()
    assert [(finding["kind"], finding["function"]) for finding in report["findings"]] == [("hot", "burn")]
    assert report["findings"][0]["seconds"] == pytest.approx(0.2, rel=0.25)


def test_a_server_of_no_known_kind(tmp_path):
    run = recorded("wall", tmp_path, "sockets.py")
    report = run.report()
    found = [(finding["kind"], comment_at(finding)) for finding in report["findings"]]
    assert sorted(found) == [("wait", "in a helper"), ("wait", "in the loop")]
    assert report.warns("so any work for them is under background")
    spent = {part["name"]: part["wall"] for part in report["activities"]}
    assert spent["idle"] > 2 * spent["background"] >= 2 * 6 * 0.13 * 0.9


INSTALLED = {
    "lib/site-packages/charts/cli.py": """
        import plotting

        def draw():
            plotting.render()

        main = plotting.Command(draw)
    """,
    "lib/site-packages/plotting.py": """
        import time

        class Command:
            def __init__(self, function):
                self.function = function

            def __call__(self):
                self.function()

        def render():
            time.sleep(0.2)
    """,
    "bin/show": "from charts.cli import main\nmain()",
}


def test_an_installed_application_is_the_users_code_unless_an_option_says_otherwise(tmp_path):
    for name, source in INSTALLED.items():
        write_program(tmp_path, source, name)
    environment = {"PYTHONPATH": str(tmp_path / "lib" / "site-packages")}
    run = record("wall", "--", PYTHON, tmp_path / "bin" / "show", cwd=tmp_path, env=environment)
    top = run.report()["findings"][0]
    assert (top["function"], top["file"], top["line"]) == ("draw", "charts/cli.py", 5)
    assert run.report("--user-code=plotting")["findings"][0]["function"] == "render"


def test_a_pstats_file_blames_the_users_code_and_not_the_standard_library(tmp_path):
    write_program(tmp_path, "import threading\ndef pause():\n    threading.Event().wait(0.2)\npause()")
    subprocess.run([PYTHON, "-m", "cProfile", "-o", "my run.pstats", "app.py"], cwd=tmp_path, check=True)
    text = tbprof("report", "my run.pstats", cwd=tmp_path).stdout
    assert re.search(r"waiting on a lock in pause +app.py:2", text)
    (command,) = re.findall(r"^Next: (.*)", text, re.MULTILINE)
    assert shlex.split(command) == ["tbprof", "report", "my run.pstats", "--callees", "pause"]
    assert "(wait)" in run_next(command, tmp_path)
