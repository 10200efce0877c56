"""A marker is planted wherever a user's data can be, and then searched for in every file that tbprof writes."""

import gzip
import json
import random
import shlex
import shutil
import string

import pytest
from support import CASES, PYTHON, ROOT, Report, profile_program, record, tbprof, write_program

from tbprof.recording.masking import commands
from tbprof.recording.masking.urls import mask_path

MARKER = "zqxjv"
EXPORTS = ("speedscope", "pprof", "chrome", "folded")
UNMASKED = ROOT / "tests" / "data" / "unmasked"


def secret(choose):
    letters = "".join(choose.choices(string.ascii_lowercase, k=choose.randrange(8)))
    shapes = ["{}", "{}@example.com", "ann:{}", "{}.json", "a.{}.b", "{}==", "x;id={}", "7{}", "{}-list", "_{}"]
    return choose.choice(shapes).format(choose.choice([str.lower, str.upper, str.title])(letters + MARKER))


def secret_arguments(choose):
    shapes = [
        "--password={}", "--token {}", "-p{}", "-u {}", "{}", "KEY={}", "key={}", "postgres://ann:{}@db/shop",
        "--url=https://host/?key={}", "-H 'Authorization: Bearer {}'", "--logdir=s3://ann:{}@bucket",
        "'shop:create_app(\"{}\")'", "--set=key={}", "-c 'print(\"{}\")'", "'two {} words'", "app.py -m {}",
        "--IdentityProvider.token={}", "app.py -X {}", "'about {} in app.py'",
    ]  # fmt: skip
    return [word for shape in choose.sample(shapes, 6) for word in shlex.split(shape.format(secret(choose)))]


def requests(choose):
    paths = ["/reset/{}", "/reset/{}/", "/folder/{}", "/{}", "/private/{}", "/a/{}/b", "/reset/x?key={}"]
    planted = [("GET", path.format(secret(choose)), {}) for path in paths for _ in range(3)]
    prefixed = ("GET", "/reset/x", {"X-Forwarded-Prefix": "/" + secret(choose)})
    return [
        *planted,
        ("GET", f"/metrics/{MARKER}/", {}),
        prefixed,
        (MARKER.upper(), "/reset/x", {}),
        ("POST", f"/reset/{MARKER}", {}),
    ]


def leaks(folder):
    def content(path):
        data = path.read_bytes() if path.is_file() else b""
        return path.name.encode() + (gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data)

    return [path.name for path in folder.rglob("*") if MARKER.encode() in content(path).lower()]


def write_everything(recording, folder, *more_exports):
    for name in (*EXPORTS, *more_exports):
        tbprof("export", recording, f"--format={name}", f"--output=export.{name}", cwd=folder)
    (folder / "report.txt").write_text(tbprof("report", recording, "--write", cwd=folder).stdout)
    (folder / "diff.txt").write_text(tbprof("diff", recording, recording, "--html=diff.html", cwd=folder).stdout)
    (folder / "report.json").write_text(tbprof("report", recording, "--json", cwd=folder).stdout)
    return Report(json.loads((folder / "report.json").read_text()))


@pytest.mark.parametrize(
    "server, route",
    [
        ("wsgi", "GET /reset/<id>"),
        ("flask", "GET /reset/<token>"),
        pytest.param("bottle", "GET /reset/<token>", marks=pytest.mark.heavy),
        pytest.param("fastapi", "GET /reset/{token}", marks=pytest.mark.heavy),
        pytest.param("tornado", "GET /reset/<token>", marks=pytest.mark.heavy),
        pytest.param("aiohttp", "GET /reset/{token}", marks=pytest.mark.heavy),
    ],
)
def test_no_file_holds_what_a_client_or_a_command_line_gave(server, route, tmp_path):
    choose = random.Random(server)
    env = {"REQUESTS": json.dumps(requests(choose)), "THREAD": "ann" + MARKER}
    command = ["env", f"DB_PASSWORD={MARKER}", PYTHON, CASES / "planted.py", server, *secret_arguments(choose)]
    run = record("both", "--", *command, cwd=tmp_path, env=env)
    report = write_everything(run.recording, tmp_path, "pstats", "callgrind") if server == "wsgi" else run.report()
    assert leaks(tmp_path) == []
    counts = report.route_counts()
    assert counts[route] >= 6
    assert server == "wsgi" or (counts["(no route)"] >= 12 and not any(name.endswith("<id>") for name in counts))
    assert server not in ("flask", "bottle") or counts["GET /metrics/<id>/"] == 2  # served beside the framework
    assert server != "fastapi" or counts["GET /private/{path}"] == 6
    assert {row["role"] for row in report["threads"]} >= {"visit", "mailer"}
    assert "planted.py" in report["target"] and "DB_PASSWORD=MASKED" in report["target"]


def test_what_is_written_from_an_unmasked_recording_is_masked_and_whole(tmp_path):
    recording = shutil.copytree(UNMASKED / "flask", tmp_path / "run")
    assert leaks(recording)
    (out := tmp_path / "out").mkdir()
    report, released = write_everything(recording, out), json.loads((UNMASKED / "flask.json").read_text())
    assert leaks(out) == []
    assert report.route_counts()["GET /reset/<token>"] == released["matched"]
    assert sum(row["count"] for row in report["routes"]) == released["requests"]
    assert sum(row["total"] for row in report["routes"]) == pytest.approx(released["total"])
    assert len(report["threads"]) == released["roles"]


def test_a_command_with_masked_values_is_not_offered_as_the_next(tmp_path):
    source = "import time\ndef slow():\n    time.sleep(0.2)\nslow()"
    (tmp_path / "app.py").write_text(source)
    run = record("wall", "--", PYTHON, "app.py", f"--token={MARKER}", cwd=tmp_path)
    assert "\nNext: tbprof report " in run.stdout
    assert "put your values in place of MASKED" in run.text() and "--token=MASKED" in run.text()


def test_compare_names_a_replayed_path_by_the_servers_own_words(tmp_path):
    (tmp_path / "paths").write_text(f"/name\n/keys/{MARKER}\n/keys/other{MARKER}\n")
    side = shlex.join([f"TOKEN={MARKER}", PYTHON, str(ROOT / "tests/data/compare/server.py"), "base", "0", "log"])
    options = ["--base", side, "--head", side, "--replay=paths", "--rounds=2", "--repeat=2", "--json"]
    done = tbprof("compare", *options, cwd=tmp_path)
    assert MARKER not in done.stdout + done.stderr
    assert {row["route"]: row["requests"] for row in json.loads(done.stdout)["routes"]} == {
        "/name": 1,
        "/keys/<id>": 1,
        "/keys/<id> #2": 1,
    }


MANY_ROUTES = """
    import time, bottle

    app = bottle.Bottle()
    for number in range(300):
        app.get(f"/r{number}x")(lambda: "ok")
    app.get("/slow")(lambda: time.sleep(0.02))
    app.error(404)(lambda error: time.sleep(0.3 if bottle.request.path == "/odd" else 0))
    for path in [*(f"/r{number}x" for number in range(300)), *["/slow"] * 5, *["/none"] * 20, "/odd"]:
        app({"REQUEST_METHOD": "GET", "PATH_INFO": path, "wsgi.errors": None}, lambda *_: None)
"""


@pytest.mark.heavy
def test_hundreds_of_patterns_are_kept_and_unmatched_requests_are_not_compared(tmp_path):
    report = profile_program("both", tmp_path, MANY_ROUTES).report()
    counts = report.route_counts()
    assert (len(counts), counts["GET /slow"], counts["(no route)"]) == (302, 5, 21)
    assert not [finding for finding in report["findings"] if finding["kind"] in ("outlier", "first-call")]


@pytest.mark.parametrize("seed", range(3))
def test_no_spelling_of_a_command_or_a_path_keeps_a_value(seed):
    choose = random.Random(seed)
    for _ in range(100):
        words = [choose.choice(["curl", "python", "env", "sh"]), *secret_arguments(choose)]
        line = shlex.join(words)
        masked = [
            commands.describe(words),
            commands.mask_line(line),
            commands.mask_spaced(" ".join(words)),
            commands.describe(["sh", "-c", line]),
            *commands.mask_own_arguments(["--drive", line, *words[1:], "--", *words]),
            mask_path(f"/user/{secret(choose)}/{secret(choose)}", {"user", "list"}),
        ]
        assert MARKER not in " ".join(masked).lower(), line


def test_a_password_that_looks_harmless_is_masked(tmp_path):
    (tmp_path / "shop").mkdir()
    (tmp_path / "key.pem").touch()
    command = "env DB_PASSWORD=shop python app.py --password test --pin=42 --keyfile key.pem --chdir shop"
    masked = "env DB_PASSWORD=MASKED python app.py --password MASKED --pin=MASKED --keyfile key.pem --chdir shop"
    assert commands.mask_line(command, str(tmp_path)) == masked


def test_a_module_is_kept_if_its_file_exists(tmp_path):
    write_program(tmp_path, "", "shop/wsgi.py")
    assert commands.mask_line("gunicorn shop.wsgi shop.other", str(tmp_path)) == "gunicorn shop.wsgi MASKED"


@pytest.mark.parametrize(
    "command",
    [
        "gunicorn -w 4 -k uvicorn.workers.UvicornWorker --bind 0.0.0.0:8000 shop.wsgi:application",
        "python -u -m http.server 8000",
        "env PYTHONMALLOC=debug DJANGO_SETTINGS_MODULE=shop.local python -W ignore -X importtime manage.py runserver",
        "jupyter lab --ip=10.0.0.5 --ServerApp.port=8888 --ServerApp.root_dir=/tmp",
        "streamlit run pages/app.py --server.port 8501 --server.headless true",
        "tensorboard --logdir=gs://bucket/runs --load_fast=false",
        "sh -c 'cd /tmp && exec uvicorn shop:app --port 8000'",
        "python manage.py runserver 127.0.0.1:8000 --settings shop.settings.dev",
        "uv run python -X dev -m uvicorn shop:app --loop uvloop --limit-max-requests 10000 --timeout-keep-alive 600",
    ],
)
def test_usual_commands_stay_as_they_are(command):
    assert commands.describe(shlex.split(command)) == commands.mask_line(command) == command
