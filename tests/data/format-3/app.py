"""What the recording here is of: `tbprof sample --keep 130kB --keep-urls -- python app.py`, with TZ=CET-1."""

import sqlite3
import threading
import time

from tbprof.middleware import WSGIMiddleware

database = sqlite3.connect(":memory:", check_same_thread=False)


def wait_for_ever():
    threading.Event().wait()


def application(environ, start_response):
    if environ["PATH_INFO"] == "/stuck":
        wait_for_ever()
    database.execute("select 1").fetchall()
    time.sleep(0.005)
    start_response("200 OK", [])
    return [b"done"]


def ask(path, query=""):
    environ = {"REQUEST_METHOD": "GET", "PATH_INFO": path, "QUERY_STRING": query}
    WSGIMiddleware(application)(environ, lambda *_: None)


for number in range(4000):
    if number == 3000:
        threading.Thread(target=ask, args=("/stuck",), daemon=True).start()
    ask("/item", f"number={number}")
