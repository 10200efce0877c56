"""The client of the contracts' programs."""

import http.client
from urllib.parse import urlsplit

FRAMING = ("Content-Length", "Transfer-Encoding", "Content-Type")


def ask(url, *requests):
    """For each "/path" or "METHOD /path": the status, the headers that frame the body, and the body."""
    answers = []
    for request in requests:
        method, _, path = request.rpartition(" ")
        connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=60)
        connection.request(method or "GET", path)
        response = connection.getresponse()
        answers.append((request, response.status, [response.getheader(name) for name in FRAMING], response.read()))
        connection.close()
    return answers


def talk(url, path, *messages):
    """Send each message over one WebSocket, and return the replies."""
    from websockets.sync.client import connect

    with connect(url.replace("http", "ws", 1) + path, proxy=None) as socket:
        return [(socket.send(message), socket.recv(60))[1] for message in messages]


def column(run, key):
    return {f"{row['method']} {row['route']}".strip(): row[key] for row in run.report()["routes"]}


def as_request(path, function):
    """Call `function` as the work of a request, with no server, and print what it returns."""
    from tbprof.middleware import WSGIMiddleware

    def app(environ, start_response):
        print(path, function())
        return []

    WSGIMiddleware(app)({"PATH_INFO": path}, None)
