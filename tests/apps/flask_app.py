import io
import os
import time

from flask import Flask, Response, send_file

app = Flask(__name__)


def shared_work():
    time.sleep(0.002)


@app.get("/user/<name>")
def user(name):
    for _ in range(3):
        shared_work()
    return "user"


@app.get("/plain")
def plain():
    shared_work()
    return "plain"


@app.get("/stream")
def stream():
    def chunks():
        for _ in range(2):
            shared_work()
            yield "chunk"

    return Response(chunks())


@app.get("/file")
def file():
    return send_file(io.BytesIO(b"0123456789"), "text/plain")


@app.get("/broken")
def broken():
    raise ValueError


@app.get("/pid")
def pid():
    return str(os.getpid())
