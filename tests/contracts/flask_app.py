"""Two Flask applications, one mounted in the other, under a server that tbprof does not know."""

import sys

from visitor import ask, column

UNITS = {"GET /user/<name>": 2, "GET /shop/api/item/<int:number>": 1, "GET /nested": 1, "(no route)": 1}
WORK = {"GET /user/<name>": 2, "GET /shop/api/item/<int:number>": 2, "GET /nested": 1}
MOVED = ("flask", "full_dispatch_request")
QUICK = True


def work():
    pass


def visit(url):
    return ask(url, "/user/ann", "/user/bob", "/shop/api/item/3", "/nested", "/missing/1")


def check(run):
    assert column(run, "bytes")["GET /shop/api/item/<int:number>"] == 4
    assert column(run, "errors")["(no route)"] == 1


def main(port):
    import flask
    import unknown_server
    from werkzeug.middleware.dispatcher import DispatcherMiddleware

    app, shop, api = flask.Flask("app"), flask.Flask("shop"), flask.Blueprint("api", __name__, url_prefix="/api")

    @app.get("/user/<name>")
    def user(name):
        work()
        return name

    @app.get("/nested")
    def nested():
        return app.test_client().get("/user/inner").text

    @api.get("/item/<int:number>")
    def item(number):
        return flask.Response(work() or b"ab" for _ in range(2))

    shop.register_blueprint(api)
    app.wsgi_app = DispatcherMiddleware(app.wsgi_app, {"/shop": shop})
    unknown_server.serve(app, port)


if __name__ == "__main__":
    main(int(sys.argv[1]))
