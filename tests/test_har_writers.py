"""A HAR file gives back the bodies that were sent, or says which it cannot, whoever wrote it."""

import gzip
import json
import subprocess
import threading
import zlib

import pytest
from browser import chromium
from local_server import local_server
from support import free_port, need
from werkzeug.wrappers import Response

from tbprof.errors import UserError
from tbprof.traffic.address import Address
from tbprof.traffic.client import Request, send
from tbprof.traffic.replay import read_session, replay

BINARY = bytes([0, 255, 128, 10, 200])
TEXT = "café 中"


def post(saved, sent, body_size=0, **headers):
    """An entry whose postData is `saved`, for a request whose body was `sent`."""
    headers = {"Content-Length": len(sent), **{name.replace("_", "-"): value for name, value in headers.items()}}
    listed = [{"name": name, "value": str(value)} for name, value in headers.items() if value is not None]
    request = {"method": "POST", "url": "http://localhost:1/up?a=b", "headers": listed, "bodySize": body_size}
    return {"request": {**request, "postData": {"text": saved} if isinstance(saved, str) else saved}}


@pytest.fixture
def session_by(tmp_path):
    def read(writer, *entries):
        (tmp_path / "session.har").write_text(json.dumps({"log": {"creator": {"name": writer}, "entries": entries}}))
        return read_session(tmp_path / "session.har")

    return read


def received(session):
    """The bodies as a server would decode them."""
    bodies = []

    def handle(request):
        decode = {"gzip": gzip.decompress, "deflate": zlib.decompress, None: bytes}[request.content_encoding]
        bodies.extend([decode(request.get_data())] if request.method != "GET" else [])
        return Response()

    with local_server(handle) as address:
        assert replay(session, address, 1, 1, threading.Event()) == session.warnings
    return bodies


ZIPPED = gzip.compress(TEXT.encode())
AS_LATIN_1 = TEXT.encode().decode("latin-1")
WHOLE = {
    "text": ("WebInspector", post(TEXT, TEXT.encode()), TEXT.encode()),
    "bytes as Latin-1": ("Firefox", post(BINARY.decode("latin-1"), BINARY), BINARY),
    "another charset": ("Firefox", post("€", b"\x80", Content_Type="text/plain; charset=cp1252"), b"\x80"),
    "gzip as Latin-1": ("Firefox", post(ZIPPED.decode("latin-1"), ZIPPED, Content_Encoding="gzip"), TEXT.encode()),
    "decoded gzip": ("mitmproxy", post(AS_LATIN_1, ZIPPED, Content_Encoding="gzip"), TEXT.encode()),
    "decoded JSON": ("mitmproxy", post("é", ZIPPED, Content_Encoding="deflate", Content_Type="a/json"), "é".encode()),
    "decoded by another": ("proxy", post(TEXT, ZIPPED, Content_Encoding="gzip"), TEXT.encode()),
    "chunked bytes": ("mitmproxy", post(BINARY.decode("latin-1"), BINARY, Content_Length=None), BINARY),
    "escaped bytes": ("mitmproxy", post("\udcff", b"\xff", Content_Type="a/json"), b"\xff"),
}


def test_a_changed_body_is_not_passed_for_having_the_right_length_in_latin_1(session_by):
    [warning] = session_by("WebInspector", post("é!", "é".encode())).warnings
    assert "does not match its Content-Length" in warning


@pytest.mark.parametrize("case", WHOLE)
def test_a_body_that_can_be_had_back_is(session_by, case):
    writer, entry, sent = WHOLE[case]
    session = session_by(writer, entry)
    assert (received(session), session.warnings) == ([sent], [])


UPLOAD = {"mimeType": "multipart/form-data", "params": [{"name": "a", "fileName": "a.png"}]}
FLAWED = {
    "without a body": ("WebInspector", post(None, BINARY)),
    "only the first 1 MiB": ("Firefox", post("x" * 2**20, bytes(2**20 + 1))),
    "shorter than its Content-Length": ("WebInspector", post("--X\r\n\r\n--X--", bytes(900))),
    "such as an uploaded file": ("WebInspector", post(UPLOAD, bytes(900))),
    "changed when it was saved as text": ("Playwright", post(BINARY.decode("utf-8", "replace"), BINARY)),
    "uncompressed": ("mitmproxy", post("text", BINARY, Content_Encoding="br")),
}


@pytest.mark.parametrize("message", FLAWED)
def test_a_body_that_cannot_is_named_with_the_cause(session_by, message):
    writer, entry = FLAWED[message]
    session = session_by(writer, entry, entry)
    [warning] = session.warnings
    assert warning.startswith("sent 2 entries ") and message in warning and warning.endswith("(first: request 1)")
    assert len(received(session)) == 2


def test_a_body_in_a_file_is_read_only_from_beside_the_har(session_by, tmp_path, tmp_path_factory):
    (tmp_path / "body.dat").write_bytes(BINARY)
    assert received(session_by("Playwright", post({"text": "", "_file": "body.dat"}, BINARY))) == [BINARY]
    outside = tmp_path_factory.mktemp("outside") / "body.dat"
    outside.write_bytes(BINARY)
    (tmp_path / "link").symlink_to(outside)
    for name in ("gone.dat", str(outside), f"../{outside.parent.name}/body.dat", "link", ".", "a\0"):
        with pytest.raises(UserError, match=r"entries\[0\]\.request\.postData\._file: "):
            session_by("Playwright", post({"_file": name}, BINARY))


def test_firefoxs_cache_hits_are_left_out(session_by):
    def get(path, status, time, transferred, **more):
        response = {"status": status, "bodySize": transferred, "content": {"size": 2}}
        return {"request": {"url": f"http://localhost:1{path}"}, "response": response, "time": time, **more}

    # The figures are those that Firefox 153 saves for a body of two bytes.
    served = [get("/quick", 200, 0, 138), get("/checked", 304, 0, 104), get("/slow", 200, 3, 2), get("/cut", 0, 0, -1)]
    served.append(get("/remote", 200, 0, 0, serverIPAddress="127.0.0.1"))
    session = session_by("Firefox", get("/cached", 200, 0, 2), get("/cached", 200, 0, 0), *served)
    assert [entry.request.path for entry in session.entries] == ["/quick", "/checked", "/slow", "/cut", "/remote"]
    assert session.warnings == ["skipped 2 entries that the browser took from its cache"]


@pytest.mark.heavy
def test_what_playwright_writes(tmp_path):
    script = """async () => {
        const post = (body, headers) => fetch("/", {method: "POST", body, headers}).then(answer => answer.text());
        await post("café 中");
        await post(new Uint8Array([0, 255, 128, 10, 200]));
        await post(new Uint8Array([0, 255, 128, 10, 200]), {"Content-Type": "application/x-protobuf"});
    }"""
    with local_server(lambda _: Response("page", mimetype="text/html")) as address, chromium() as browser:
        for content in ("attach", "embed"):
            with browser.new_context(
                record_har_path=tmp_path / f"{content}.har", record_har_content=content
            ) as context:
                page = context.new_page()
                page.goto(address.url)
                page.evaluate(script)
    attached, embedded = read_session(tmp_path / "attach.har"), read_session(tmp_path / "embed.har")
    assert (received(attached), attached.warnings) == ([TEXT.encode(), BINARY, BINARY], [])
    lost, changed = embedded.warnings
    assert lost.startswith("sent 1 entry without a body") and "changed when it was saved as text" in changed


@pytest.mark.heavy
def test_what_mitmproxy_writes(tmp_path):
    # It pins many packages, so it cannot share the tests' environment.
    mitmdump, proxy = need("mitmdump"), Address("127.0.0.1", free_port())
    requests = [
        Request("POST", "/", (), BINARY),
        Request("POST", "/", (("Content-Type", "text/plain"),), TEXT.encode()),
        Request("POST", "/", (("Content-Encoding", "gzip"),), gzip.compress(BINARY)),
        Request("POST", "/", (("Content-Encoding", "gzip"), ("Content-Type", "application/json")), ZIPPED),
    ]
    with local_server(lambda request: Response(request.get_data()[:0])) as address:
        options = [f"--mode=reverse:{address.url.rstrip('/')}@127.0.0.1:{proxy.port}", "--set=hardump=out.har"]
        with subprocess.Popen(
            [mitmdump, *options, "--set=confdir=."], cwd=tmp_path, stdout=subprocess.PIPE, env={"PYTHONUNBUFFERED": "1"}
        ) as process:
            try:
                assert any(b"listening" in line for line in process.stdout)
                assert [send(proxy, request).status for request in requests] == [200] * 4
            finally:
                process.terminate()
                process.communicate()
    session = read_session(tmp_path / "out.har")
    assert (received(session), session.warnings) == ([BINARY, TEXT.encode()] * 2, [])
