"""A request that calls a peer six times with urllib. The peer is a plain socket, so it has no units of its own."""

import socket
import threading
import time
import urllib.request

from visitor import as_request

UNITS = {"GET /history": 1}
WORK = {"GET /history": 6}
MOVED = ("http.client", "putrequest")
CALLS = 6


def peer(listener):
    for _ in range(CALLS):
        connection, _ = listener.accept()
        with connection, connection.makefile("rb") as lines:
            while lines.readline().strip():
                pass
            time.sleep(0.03)
            connection.sendall(b"HTTP/1.0 200 OK\r\nContent-Length: 2\r\n\r\nok")


def work(port):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://127.0.0.1:{port}/") as answer:
        return answer.read()


def history(port):
    days = []
    for _ in range(CALLS):
        days.append(work(port))
    return days


def check(run):
    assert CALLS in [finding["evidence"].get("calls_per_unit") for finding in run.report()["findings"]]


if __name__ == "__main__":
    with socket.create_server(("127.0.0.1", 0)) as listening:
        threading.Thread(target=peer, args=[listening]).start()
        as_request("/history", lambda: history(listening.getsockname()[1]))
