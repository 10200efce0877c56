"""Bottle, with one application mounted in another, under a server that tbprof does not know."""

import sys

from visitor import ask

UNITS = {"GET /user/<name>": 2, "GET /shop/item/<number:int>": 1, "(no route)": 1}
WORK = {"GET /user/<name>": 2, "GET /shop/item/<number:int>": 1}
MOVED = ("bottle", r"(?<=def )match|(?<=router\.)match")


def work(**parts):
    return str(parts)


def visit(url):
    return ask(url, "/user/ann", "/user/bob", "/shop/item/3", "/missing/1")


if __name__ == "__main__":
    import bottle
    import unknown_server

    app, shop = bottle.Bottle(), bottle.Bottle()
    app.get("/user/<name>")(work)
    shop.get("/item/<number:int>")(work)
    app.mount("/shop", shop)
    unknown_server.serve(app, int(sys.argv[1]))
