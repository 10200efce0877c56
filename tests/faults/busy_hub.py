"""gevent's server, where one route keeps the hub from the others and its mended twin does not."""

import time

import flask
import gevent
from gevent import pywsgi
from rig import visit

app = flask.Flask("hub")


def unpatched_driver():
    time.sleep(0.15)  # blocks the hub


@app.get("/blocks")
def blocks():
    unpatched_driver()
    return ""


@app.get("/yields")
def yields():
    gevent.sleep(0.15)
    return ""


@app.get("/status")
def status():
    for _ in range(5):
        gevent.sleep(0.002)
    return ""


server = pywsgi.WSGIServer(("127.0.0.1", 0), app, log=None)
server.start()
loop = gevent.get_hub().loop
phases = [(1, ["/status"]), (2, ["/status", "/blocks"] * 4), (2, ["/yields"] * 4)]
visit(server.server_port, phases, lambda: loop.run_callback_threadsafe(server.close))
server.serve_forever()
