import json
import socket
import threading
from pathlib import Path

import pytest
from local_server import local_server
from werkzeug.utils import redirect
from werkzeug.wrappers import Response

from tbprof.errors import UserError
from tbprof.traffic import session_file
from tbprof.traffic.replay import LOGIN_HINT, read_session, replay

CHROME = Path(__file__).parent / "data" / "sessions" / "chrome.har"


@pytest.fixture
def session_of(tmp_path):
    def read(content):
        path = tmp_path / "session.har"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_session(path)

    return read


def har(*entries):
    return json.dumps({"log": {"entries": entries}})


def entry(url, response=None, **request):
    return {"request": {"url": url, **request}, "response": response}


def replayed(session, repeat=1, prefix=""):
    """Return the requests that a server got, and the warnings."""
    seen = []

    def handle(request):
        request.get_data()
        seen.append(request)
        return Response(status=404 if request.path == "/missing" else 200)

    with local_server(handle) as address:
        return seen, replay(session, address._replace(prefix=prefix), repeat, 1, threading.Event())


def test_a_chrome_session_is_sent_as_the_browser_sent_it():
    seen, warnings = replayed(read_session(CHROME), repeat=2)
    assert [request.path for request in seen] == ["/", "/missing", "/form", "/cancelled"] * 2
    page, _, form = seen[:3]
    assert page.cookies.to_dict() == {"a": "1", "b": "2"}
    assert (form.method, form.query_string, form.form.to_dict()) == ("POST", b"run=a%2Fb", {"tag": "précision"})
    assert form.host.startswith("127.0.0.1:")
    assert form.origin == f"http://{form.host}"
    assert warnings == [
        "skipped 1 entry for origins other than board.example:443: data: (1)",
        "skipped 1 entry that the browser took from its cache",
        "skipped 1 entry for WebSockets and event streams, which never end",
        "replay: request 2 answered 404, recorded as 200 (2 times)",
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_the_encoding_makes_no_difference(session_of, encoding):
    text = CHROME.read_text("utf-8").replace("\n", "\r\n")
    assert session_of(text.encode(encoding)) == read_session(CHROME)


FIELDS = [{"name": "runs", "value": "a b"}, {"name": "runs", "value": "c&é"}]
PARTS = "".join(f'--X\r\nContent-Disposition: form-data; name="runs"\r\n\r\n{run}\r\n' for run in ("a b", "c&é"))


@pytest.mark.parametrize(
    "post_data",
    [
        {"mimeType": "application/x-www-form-urlencoded", "text": "runs=a+b&runs=c%26%C3%A9", "params": []},
        {"mimeType": "application/x-www-form-urlencoded", "text": "", "params": FIELDS},
        {"mimeType": "application/x-www-form-urlencoded", "text": "cnVucz1hK2ImcnVucz1jJTI2w6k=", "encoding": "base64"},
        {"params": FIELDS},
        {"mimeType": "multipart/form-data; boundary=gone", "params": FIELDS},
        {"mimeType": "multipart/form-data", "text": f"{PARTS}--X--\r\n"},
    ],
)
def test_every_way_to_save_a_form_gives_the_same_form(session_of, post_data):
    [request], warnings = replayed(session_of(har(entry("http://localhost:1/", method="POST", postData=post_data))))
    assert request.form.getlist("runs") == ["a b", "c&é"]
    assert warnings == []


def test_a_body_that_was_not_saved_is_reported(session_of):
    session = session_of(har(entry("http://localhost:1/", method="POST", bodySize=10)))
    assert session.warnings == ["sent 1 entry without a body, which the browser did not save (request 1)"]


def test_nothing_reaches_another_server(session_of):
    reached = []
    with local_server(lambda request: reached.append(request.path) or Response()) as other:
        page = entry("http://localhost:1/", {"status": 200, "content": {"mimeType": "text/html"}})
        session = session_of(har(entry(f"{other.url}a"), page, entry(f"{other.url}b")))
        with local_server(lambda _: redirect(other.url)) as address:
            warnings = replay(session, address, 1, 1, threading.Event())
    assert reached == []
    assert warnings == [
        f"skipped 2 entries for origins other than localhost:1: localhost:{other.port} (2)",
        LOGIN_HINT,
        "replay: request 1 answered 302, recorded as 200 (once)",
    ]


@pytest.mark.parametrize(
    "recorded, answer, hinted",
    [
        (200, Response(status=401), True),
        (200, Response(status=403), True),
        (200, redirect("/welcome"), True),
        (None, redirect("/accounts/login/?next=/"), True),
        (None, redirect("/authors/"), False),
        (302, redirect("/login"), False),
        (403, Response(status=403), False),
        (200, Response(status=304), False),
    ],
)
def test_being_turned_away_is_explained_and_a_header_mends_it(tmp_path, recorded, answer, hinted):
    def handle(request):
        return Response(status=recorded or 200) if request.cookies.to_dict() == {"id": "a:1", "b": "2"} else answer

    path = tmp_path / "session.har"
    path.write_text(har(entry("/", {"status": recorded}, headers=[{"name": "Cookie", "value": "old=1"}])))
    with local_server(handle) as address:
        assert replay(read_session(path), address, 2, 1, threading.Event()).count(LOGIN_HINT) == hinted
        assert replay(read_session(path, ["COOKIE: id=a:1", "cookie:b=2"]), address, 1, 1, threading.Event()) == []


@pytest.mark.parametrize("header", ["s3cret", ": s3cret", "a b: s3cret", "Content-Length: s3cret"])
def test_a_bad_header_is_refused_without_being_repeated(header):
    with pytest.raises(UserError, match="--header") as raised:
        read_session(CHROME, [header])
    assert "s3cret" not in str(raised.value)


def test_a_list_of_paths_and_urls(session_of):
    lines = "# note\r\n/a?tag=é x#top\r\n\r\n  http://127.0.0.1:1/b  # why\r\nlocalhost:1/tb/c\r\nHEAD /tbx\r\n"
    seen, warnings = replayed(session_of(f"\ufeff{lines}https://cdn.example/d"), prefix="/tb")
    assert [(request.method, request.path, request.query_string) for request in seen] == [
        ("GET", "/tb/a", b"tag=%C3%A9%20x"),
        ("GET", "/tb/b", b""),
        ("GET", "/tb/c", b""),
        ("HEAD", "/tb/tbx", b""),
    ]
    assert warnings == ["skipped 1 entry for origins other than localhost:1: cdn.example:443 (1)"]


def test_a_list_reports_errors_as_it_has_no_recorded_status(session_of):
    assert replayed(session_of("/\n/missing\n"))[1] == ["replay: request 2 answered 404 (once)"]


def test_concurrency_keeps_that_many_requests_under_way(session_of):
    together = threading.Barrier(3, timeout=30)
    places = threading.Semaphore(3)

    def handle(_request):
        if not places.acquire(blocking=False):
            return Response(status=503)
        together.wait()
        places.release()
        return Response()

    with local_server(handle) as address:
        assert replay(session_of("/"), address, 9, 3, threading.Event()) == []


def test_a_dropped_connection_is_reported_and_a_dead_server_is_an_error(session_of):
    def handle(request):
        if request.path == "/drop":
            request.environ["werkzeug.socket"].shutdown(socket.SHUT_RDWR)
        return Response()

    session = session_of("/drop\n/fine")
    with local_server(handle) as address:
        assert replay(session, address, 1, 1, threading.Event()) == ["replay: request 1 got no complete answer (once)"]
    with pytest.raises(UserError, match="did not answer GET /drop"):
        replay(session, address, 1, 1, threading.Event())


BAD_FILES = {
    "it has no requests to replay": "",
    "line 2, column 12: not valid JSON": '{"log":\n{"entries" []}}',
    "seems to be cut short": '{"log": {"entries": [{"req',
    "it is JSON but not HAR": "[1, 2]",
    "nested far deeper": "[" * 5_000_000,
    "log.entries[1].request is missing": har(entry("/"), {}),
    "log.entries[0].request.url should be a string": har(entry(7)),
    "log.entries[0].request.url: 'http://localhost:port/' is not a URL": har(entry("http://localhost:port/")),
    "log.entries[0].request.method: 'GET /X' is not": har(entry("/", method="GET /x")),
    "log.entries[0].request.headers[0].name": har(entry("/", headers=[{"name": "a\nb"}])),
    "log.entries[0].response.status: 'OK'": har(entry("/", {"status": "OK"})),
    "line 2: 'data/runs' is not a path or URL": "/a\ndata/runs",
    "line 1 is longer than the limit": "/" * 70_000,
    "limit of 1,000,000 lines": "/\n" * 1_000_001,
    "it is compressed": b"\x1f\x8b\x08\0",
    "line 1 is not UTF-8 text": b"\x89PNG\r\n\x1a\n\0\0",
    "line 2 is not UTF-8 text; give a HAR file or a list of paths, and save it as UTF-8": "/\n/é".encode("cp1252"),
    "line 3 holds binary data": b"/one\n/two\n\0\0",
}


@pytest.mark.parametrize("message", BAD_FILES)
def test_a_bad_file_is_named_with_the_place_of_its_fault(session_of, message):
    with pytest.raises(UserError, match=r"cannot replay .*session\.har: ") as raised:
        session_of(BAD_FILES[message])
    assert message in str(raised.value)


def test_a_missing_or_oversized_file_is_refused(tmp_path):
    path = tmp_path / "session.har"
    with pytest.raises(UserError, match="No such file"):
        read_session(path)
    with path.open("wb") as file:
        file.truncate(session_file.MAX_HAR_BYTES + 1)
    with pytest.raises(UserError, match="larger than the limit of 1,000 MB"):
        read_session(path)
