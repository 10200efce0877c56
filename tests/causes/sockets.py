"""A server that no framework built. Its own waits for work are the longest, and are idle."""

import asyncio
import socket
import subprocess
import sys
import threading
import time

CLIENT = """
import socket, sys, time
time.sleep(0.3)
with socket.create_connection(("127.0.0.1", int(sys.argv[1])), timeout=60) as connection:
    for _ in range(6):
        connection.send(b"?")
        connection.recv(1)
        time.sleep(0.15)
"""


def look_up():
    time.sleep(0.08)  # in a helper


def handle(connection):
    while connection.recv(1):
        look_up()
        time.sleep(0.05)  # in the loop
        connection.send(b"!")


def tidy_now_and_then():
    for _ in range(6000):
        time.sleep(0.01)


threading.Thread(target=tidy_now_and_then, daemon=True).start()
threading.Thread(target=lambda: asyncio.run(asyncio.sleep(60)), daemon=True).start()
with (
    socket.create_server(("127.0.0.1", 0)) as server,
    subprocess.Popen([sys.executable, "-I", "-c", CLIENT, str(server.getsockname()[1])]),
    server.accept()[0] as visitor,
):
    handle(visitor)
