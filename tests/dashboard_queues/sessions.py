"""Serves the programs of this folder under tbprof, and speaks each framework's protocol to them, as a browser does.

A method that sends returns the time at which it did, and one that waits returns the time at which the answer came.
"""

import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode

from support import PYTHON, eventually, fetch, free_port, launch

now = time.perf_counter

_JSON = {"Content-Type": "application/json"}
_QUIET = {"GRADIO_ANALYTICS_ENABLED": "False", "DO_NOT_TRACK": "1", "HF_HUB_OFFLINE": "1"}
_BOKEH = ["serve", "{program}", "--address=127.0.0.1", "--port={port}"]
COMMANDS = {
    "gradio": [PYTHON, "{program}", "{port}"],
    "streamlit": [
        *["streamlit", "run", "{program}", "--server.address=127.0.0.1", "--server.port={port}"],
        *["--server.headless=true", "--browser.gatherUsageStats=false", "--server.fileWatcherType=none"],
    ],
    "bokeh": ["bokeh", *_BOKEH],
    "panel": ["panel", *_BOKEH],
    "dash": [PYTHON, "{program}", "{port}"],
    "jupyter": [PYTHON, "-m", "ipykernel_launcher", "--ip=127.0.0.1", "--shell={port}", "-f", "./kernel.json"],
}


def use(framework, mode, folder, client, step=0.5):
    """What `client(port, folder)` returns, and the Run. The programs' sleeps are multiples of `step` seconds."""
    port, program = free_port(), Path(__file__).with_name(f"{framework}_busy.py")
    command = [word.format(port=port, program=program) for word in COMMANDS[framework]]

    def listening():
        assert live.process.poll() is None, live.wait().stdout
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with launch(mode, "--", *command, cwd=folder, env={**_QUIET, "HOME": str(folder), "STEP": str(step)}) as live:
        eventually(listening, 120)
        result = client(port, folder)
        live.process.terminate()
        return result, live.wait()


def gradio_click(port, function, person):
    """The seconds until the answer."""
    base, began = f"http://127.0.0.1:{port}/gradio_api/queue", now()
    body = {"data": ["hi"], "fn_index": function, "session_hash": f"s{function}-{person}"}
    fetch(f"{base}/join", json.dumps(body).encode(), _JSON)
    assert b'["HI"]' in fetch(f"{base}/data?session_hash={body['session_hash']}")[1]
    return now() - began


def dash_job(port):
    """The seconds until the result, for a client that polls much more often than a browser."""
    url = f"http://127.0.0.1:{port}/_dash-update-component"
    inputs = [{"id": "a", "property": "n_clicks", "value": time.time_ns()}]
    body = json.dumps({"output": "a.title", "outputs": {"id": "a", "property": "title"}, "inputs": inputs}).encode()
    began, job = now(), json.loads(fetch(url, body, _JSON)[1])
    poll = f"{url}?{urlencode({key: job[key] for key in ('cacheKey', 'job')})}"
    eventually(lambda: b"job done" in fetch(poll, body, _JSON)[1])
    return now() - began


def _connect(url, **options):
    from websockets.sync.client import connect

    address = url.split("/")[2].split(":")
    # Given a socket, no release of websockets looks for a proxy.
    return connect(url, sock=socket.create_connection(address), open_timeout=60, **options)


class _StreamlitSession:
    def __init__(self, connection):
        self._connection, self._fragments = connection, {}

    def rerun(self, fragment=None):
        from streamlit.proto.BackMsg_pb2 import BackMsg

        message = BackMsg()
        message.rerun_script.fragment_id = self._fragments.get(f"{fragment} done", "")
        began = now()
        self._connection.send(message.SerializeToString())
        return began

    def _receive(self):
        from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

        return ForwardMsg.FromString(self._connection.recv(60))

    def until(self, text):
        while True:
            delta = self._receive().delta
            self._fragments.setdefault(delta.new_element.text.body, delta.fragment_id)
            if delta.new_element.text.body == text:
                return now()

    def until_finished(self, text):
        self.until(text)
        while not self._receive().HasField("script_finished"):
            pass
        return now()


@contextmanager
def streamlit_session(port):
    with _connect(f"ws://127.0.0.1:{port}/_stcore/stream") as connection:
        session = _StreamlitSession(connection)
        session.rerun()
        session.until_finished("page done")
        yield session


def _models_in(value):
    if isinstance(value, dict) and "attributes" in value:
        yield value
    for part in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _models_in(part)


class _BokehSession:
    def __init__(self, connection):
        self._connection, self._latest = connection, ""
        self.until("ACK")
        self._send("PULL-DOC-REQ", {})
        self.until("PULL-DOC-REPLY")
        connection.recv(60)  # the reply's metadata
        self._models = list(_models_in(json.loads(connection.recv(60))))

    def _model(self, attribute, value):
        (found,) = (each for each in self._models if each["attributes"].get(attribute) == value)
        return {"id": found["id"]}

    def _send(self, kind, content):
        began = now()
        for frame in ({"msgid": str(began), "msgtype": kind}, {}, content):
            self._connection.send(json.dumps(frame))
        return began

    def click(self, name):
        return self.send_event("button_click", ["model", self._model("name", name)])

    def send_event(self, name, *values):
        data = {"type": "event", "name": name, "values": {"type": "map", "entries": values}}
        return self._send(
            "PATCH-DOC", {"events": [{"kind": "MessageSent", "msg_type": "bokeh_event", "msg_data": data}]}
        )

    def type(self, placeholder):
        change = {"kind": "ModelChanged", "model": self._model("placeholder", placeholder), "attr": "value", "new": "x"}
        return self._send("PATCH-DOC", {"events": [change]})

    def until(self, text):
        while text not in self._latest:
            self._latest = str(self._connection.recv(60))
        return now()

    def latencies(self, name, send, pauses):
        """Call `send(1)`, `send(2)` and so on, each after its pause, whether or not it has been answered."""
        numbers = range(1, len(pauses) + 1)
        with ThreadPoolExecutor(1) as listener:
            answers = listener.map(self.until, [f"{name} {number} done" for number in numbers])
            began = [(time.sleep(pause), send(number))[1] for number, pause in zip(numbers, pauses, strict=True)]
            return [end - start for start, end in zip(began, answers, strict=True)]


@contextmanager
def bokeh_session(port, path, loaded=True):
    from bokeh.util.token import generate_jwt_token, generate_session_id

    protocols = ["bokeh", generate_jwt_token(generate_session_id())]
    with _connect(f"ws://127.0.0.1:{port}/{path}/ws", subprotocols=protocols) as connection:
        session = _BokehSession(connection)
        if loaded:
            session.send_event("document_ready")
        yield session


class _Kernel:
    def __init__(self, client):
        self._client, self._sent = client, {}
        client.wait_for_ready(60)
        source = Path(__file__).with_name("jupyter_busy.py").read_text()
        reply = client.execute(source, user_expressions={"ids": "ids"}, reply=True, timeout=60)
        self._buttons = json.loads(reply["content"]["user_expressions"]["ids"]["data"]["text/plain"].replace("'", '"'))

    def run(self, code):
        began = now()
        self._sent[self._client.execute(code)] = began

    def click(self, name):
        content = {"comm_id": self._buttons[name], "data": {"method": "custom", "content": {"event": "click"}}}
        message = self._client.session.msg("comm_msg", content)
        self._sent[message["header"]["msg_id"]] = now()
        self._client.shell_channel.send(message)

    def next_latency(self):
        """The kernel answers in the order in which it was asked."""
        while True:
            message = self._client.get_iopub_msg(timeout=60)
            asked = message["parent_header"].get("msg_id")
            if asked in self._sent and message["content"].get("execution_state") == "idle":
                return now() - self._sent.pop(asked)


@contextmanager
def kernel_session(folder):
    from jupyter_client import BlockingKernelClient

    path, client = folder / "kernel.json", BlockingKernelClient()
    eventually(lambda: path.exists() and path.read_text().rstrip().endswith("}"))
    client.load_connection_file(str(path))
    client.start_channels()
    try:
        yield _Kernel(client)
    finally:
        client.stop_channels()
