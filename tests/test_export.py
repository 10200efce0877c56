"""Each export, read by a reader that people use."""

import json
import os
import pstats
import re
import subprocess
from dataclasses import replace

import pytest
from browser import chromium, visit
from profiles import HOSTILE, HOSTILE_PROGRAM, MS, SHOWN, shop, traced
from support import PYTHON, ROOT, need, profile_program, refusal, tbprof

from tbprof.analysis.profile_analysis import Analysis
from tbprof.analysis.select import Selection
from tbprof.analysis.stacks import ESTIMATE, estimate_stacks, stacks_of
from tbprof.commands.export import FORMATS
from tbprof.errors import UserError
from tbprof.files import write_atomically
from tbprof.recording.load import load
from tbprof.render.folded import MOST_BYTES, to_folded

SPEEDSCOPE = ROOT / "node_modules" / "speedscope" / "dist" / "release"
needs_speedscope = pytest.mark.skipif(
    not SPEEDSCOPE.is_dir() and not os.environ.get("CI"), reason="speedscope is missing: run `npm ci`"
)
SHOP_FOLDED = """\
handle (app.py:1) 15000000
handle (app.py:1);price (app.py:1) 15000000
handle (app.py:1);price (app.py:1);query (app.py:1) 60000000
handle (app.py:1);query (app.py:1) 30000000
handle (app.py:1);render (app.py:1) 50000000
setup (app.py:1) 10000000
"""


@pytest.fixture
def export(tmp_path):
    def write(name, profile, clock=None, **filters):
        path = tmp_path / f"profile.{name}"
        write_atomically(path, FORMATS[name](Analysis(profile, clock, Selection(**filters))).content)
        return path

    return write


@pytest.fixture(scope="module", params=["wall", pytest.param("both", marks=pytest.mark.heavy)])
def tensorboard(request, toured):
    """The profile of a tour, and all the wall time of its stacks."""
    profile = load(toured(request.param).recording)
    whole = sum(node.own["wall"] for node in profile.paths)
    assert whole == pytest.approx(time_in_calls(profile), rel=0.01)
    return profile, whole


def time_in_calls(profile):
    return sum(call.cost.own["wall"] for call in profile.calls)


def run_reader(program, *arguments):
    done = subprocess.run([need(program), *arguments], capture_output=True, text=True, check=True)
    assert done.stderr == ""
    return done.stdout


def without_stacks(profile):
    return replace(profile, mode="wall", measures=("wall",), stacks=[], paths=[])


def sampled(profile):
    return replace(profile, mode="sample", measures=("wall",), sample_interval=5 * MS)


def test_pstats_honours_the_filter_and_the_clock(export):
    stats = pstats.Stats(str(export("pstats", shop(), "cpu", route="cart")))
    assert (stats.total_calls, stats.total_tt) == (10, pytest.approx(0.040))
    assert stats.stats["/srv/app.py", 1, "query"] == (
        6,
        6,
        0.02,
        0.02,
        {("/srv/app.py", 1, "price"): (6, 6, 0.02, 0.02)},
    )


@pytest.mark.parametrize(("name", "label"), [("pstats", "app:1:query"), ("callgrind", "query")])
def test_gprof2dot(export, name, label):
    pytest.importorskip("gprof2dot")
    graph = run_reader(PYTHON, "-m", "gprof2dot", "-f", name, export(name, shop()))
    assert f"{label}\\n50.00%\\n(50.00%)\\n9\N{MULTIPLICATION SIGN}" in graph


def annotated(path, *options):
    text = run_reader("callgrind_annotate", "--auto=no", "--threshold=100", *options, path).replace(",", "")
    rows = re.findall(r"^ *(\d+) .*?  (PROGRAM TOTALS.*|\S*[/?]\S*:.*|<.*)$", text, re.MULTILINE)
    return [(name, int(time)) for time, name in rows]


def test_callgrind_annotate(export):
    path = export("callgrind", shop())
    times = dict(annotated(path))
    assert (times["PROGRAM TOTALS"], times["/srv/app.py:query"]) == (180 * MS, 90 * MS)
    assert dict(annotated(path, "--inclusive=yes"))["/srv/app.py:price"] == 75 * MS


def test_a_tour_adds_up_in_pstats_and_folded(export, tensorboard):
    profile, whole = tensorboard
    assert pstats.Stats(str(export("pstats", profile))).total_tt == pytest.approx(time_in_calls(profile) / 1e9)
    folded = export("folded", profile)
    assert folded.stat().st_size <= MOST_BYTES
    with folded.open() as lines:
        assert sum(int(line.rpartition(" ")[2]) for line in lines) == whole


def test_a_tour_adds_up_in_callgrind_annotate(export, tensorboard):
    profile, _ = tensorboard
    (_, stated), *functions = annotated(export("callgrind", profile))
    assert stated == sum(time for _, time in functions) == time_in_calls(profile)


def test_folded(export):
    assert export("folded", shop()).read_text() == SHOP_FOLDED
    assert export("folded", sampled(shop()), activity="main").read_text() == "setup (app.py:1) 2\n"


def test_folded_gives_up_its_smallest_stacks_to_fit_and_keeps_their_time():
    text, pruned = to_folded(shop(), "wall", stacks_of(shop(), "wall"), most_bytes=500)
    assert pruned == 3
    assert text.splitlines() == [
        "(smaller calls) 10000000",
        *SHOP_FOLDED.splitlines()[:1],
        "handle (app.py:1);(smaller calls) 80000000",
        *SHOP_FOLDED.splitlines()[1:3],
    ]


def test_a_wall_recording_exports_its_true_stacks():
    profile = load(ROOT / "tests" / "data" / "format-2" / "wall")
    content, remarks = FORMATS["folded"](Analysis(profile))
    assert remarks == ()
    assert "work (app.py:13);work (app.py:13);work (app.py:13);<built-in method time.sleep> " in content
    whole = sum(int(line.rpartition(" ")[2]) for line in content.splitlines())
    assert whole == pytest.approx(time_in_calls(profile), rel=0.01)


def test_an_estimate_says_that_it_is_one():
    content, remarks = FORMATS["folded"](Analysis(without_stacks(shop())))
    assert content.splitlines() == [f"(estimated stacks);{line}" for line in SHOP_FOLDED.splitlines()]
    assert remarks == (ESTIMATE,)


def test_an_estimate_shares_a_callee_by_its_edges_and_survives_cycles():
    stacks = [("", "main;a;shared;leaf", 1, 30, 0), ("", "main;b;shared", 1, 10, 0), ("", "main;b;c;b", 1, 8, 0)]
    nodes = estimate_stacks(without_stacks(traced(stacks)), "wall")

    def path(node):
        return (path(nodes[node.parent]) + ";" if node.parent >= 0 else "") + node.function.name

    assert {path(node): node.own["wall"] / MS for node in nodes if node.own["wall"]} == {
        "main;a;shared": 7.5,
        "main;a;shared;leaf": 22.5,
        "main;b": 8,
        "main;b;shared": 2.5,
        "main;b;shared;leaf": 7.5,
    }


@needs_speedscope
def test_speedscope_schema(export):
    document = json.loads(export("speedscope", shop()).read_text())
    schema = json.loads((SPEEDSCOPE / "file-format-schema.json").read_text())
    pytest.importorskip("jsonschema").validate(document, schema)
    assert [(part["name"], part["endValue"]) for part in document["profiles"]] == [
        ("GET /list (wall time)", 90 * MS),
        ("GET /cart (wall time)", 80 * MS),
        ("main program (wall time)", 10 * MS),
    ]


def test_a_tour_adds_up_in_speedscope(export, tensorboard):
    profile, whole = tensorboard
    parts = json.loads(export("speedscope", profile).read_text())["profiles"]
    assert sum(part["events"][-1]["at"] for part in parts) == whole


@pytest.mark.heavy
@needs_speedscope
def test_speedscope_viewer_opens_speedscope_and_folded(export):
    expected = {"speedscope": "90.00ms (100%)10.00ms (11%)handle", "folded": "170,000,000 (94%)15,000,000 (8.3%)handle"}
    with chromium() as browser:
        for name, row in expected.items():
            with visit(browser, (SPEEDSCOPE / "index.html").as_uri(), may_load=SPEEDSCOPE.as_uri()) as page:
                page.set_input_files("input[type=file]", export(name, shop()))
                page.get_by_text("Sandwich").click()
                assert row in page.locator("tr", has_text="handle").text_content()


def go_pprof(path, *options):
    return run_reader("go", "tool", "pprof", "-nodefraction=0", *options, path)


@pytest.mark.install
def test_go_pprof_reads_totals_and_labels(export):
    path = export("pprof", shop())
    top = go_pprof(path, "-top", "-unit=ms")
    assert "100% of 180ms total" in top
    assert re.search(r"15ms +8.33% +\S+ +75ms +41.67% +price", top)
    assert "100% of 140ms total" in go_pprof(path, "-top", "-unit=ms", "-sample_index=cpu")
    assert "100% of 20 total" in go_pprof(path, "-top", "-sample_index=calls")
    for label, time in (("route=GET /cart", 80), ("thread=main", 180), ("process=^7$", 180), ("activity=main", 10)):
        assert f"accounting for {time}ms" in go_pprof(path, "-top", "-unit=ms", f"-tagfocus={label}")
    assert "100% of 36 total" in go_pprof(export("pprof", sampled(shop())), "-top", "-sample_index=samples")


@pytest.mark.install
def test_a_tour_adds_up_in_go_pprof(export, tensorboard):
    profile, whole = tensorboard
    assert f"100% of {whole}ns total" in go_pprof(export("pprof", profile), "-top", "-unit=ns")


def test_chrome_honours_the_filter(export):
    events = json.loads(export("chrome", shop(), route="cart").read_text())["traceEvents"]
    assert [(e["name"], e["dur"]) for e in events if e["ph"] == "X"] == [("GET /cart", 50_000), ("GET /cart", 30_000)]


@pytest.mark.parametrize(
    ("name", "profile", "remedy"),
    [
        ("pstats", sampled(shop()), "no call counts.*`tbprof wall`"),
        ("callgrind", sampled(shop()), "no call counts.*`tbprof wall`"),
        ("pprof", traced([], {"GET /": [1]}), "no stacks.*`tbprof both`"),
        ("chrome", traced([("", "main", 1, 1, 0)]), "no requests or events.*`tbprof wall`"),
    ],
)
def test_what_a_recording_lacks_names_the_mode_that_has_it(name, profile, remedy):
    with pytest.raises(UserError, match=remedy):
        FORMATS[name](Analysis(profile))


def test_the_command_with_hostile_names(tmp_path):
    profile_program("both", tmp_path, HOSTILE_PROGRAM)

    def piped(name):
        return tbprof("export", f"--format={name}", "--route=script", "-o", "-", cwd=tmp_path).stdout

    in_folded = SHOWN.replace(";", "\\x3b")
    assert f";{in_folded} ({in_folded}.py:" in piped("folded")
    assert f") {SHOWN}\n" in piped("callgrind")
    assert HOSTILE in [frame["name"] for frame in json.loads(piped("speedscope"))["shared"]["frames"]]
    done = tbprof("export", "--format=pstats", "-o", "out.pstats", cwd=tmp_path)
    assert done.stderr == "tbprof: wrote out.pstats\n"
    assert HOSTILE in [name for _, _, name in pstats.Stats(str(tmp_path / "out.pstats")).stats]
    assert "cannot write no/such" in refusal("export", "--format=pprof", "-o", "no/such", cwd=tmp_path)
