"""Falcon, under a server that tbprof does not know."""

import sys

from visitor import ask

UNITS, WORK = {"GET /user/{name}": 2, "(no route)": 1}, {"GET /user/{name}": 2}
MOVED = ("falcon", "_get_responder")


def work():
    pass


def visit(url):
    return ask(url, "/user/ann", "/user/bob", "/missing/1")


class User:
    def on_get(self, request, response, name):
        work()
        response.text = name


if __name__ == "__main__":
    import falcon
    import unknown_server

    app = falcon.App()
    app.add_route("/user/{name}", User())
    unknown_server.serve(app, int(sys.argv[1]))
