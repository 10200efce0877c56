"""Leaves tbprof on a real server under a paced load, and prints memory and disk as time passes."""

import argparse
import http.client
import json
import random
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from harness import TBPROF, Server

APPLICATION = """
import sqlite3, time
import flask

app = flask.Flask(__name__)

def rows(count):
    with sqlite3.connect(":memory:") as database:
        database.execute("create table item (id integer primary key, price real)")
        database.executemany("insert into item values (?, ?)", [(n, n / 3) for n in range(count)])
        return database.execute("select * from item").fetchall()

@app.get("/item/<int:number>")
def item(number):
    return {"item": rows(5)[number % 5]}

@app.get("/list")
def listing():
    return flask.render_template_string("{% for id, price in rows %}<li>{{ price }}{% endfor %}", rows=rows(100))

@app.get("/wait")
def wait():
    time.sleep(0.01)
    return "done"
"""


def figures(server):
    """Each process's memory and seconds of cpu, tbprof's first, and the recording's size."""
    tbprof = psutil.Process(server.process.pid)
    workers = [child for child in tbprof.children(recursive=True) if child.ppid() != tbprof.pid]
    memory = [
        f"{each.memory_info().rss / 1e6:.1f} MB, {sum(each.cpu_times()[:2]):.0f} s" for each in (tbprof, *workers)
    ]
    disk = sum(path.stat().st_size for path in server.folder.glob(".tbprof/*/*") if path.is_file())
    return f"tbprof {memory[0]}; workers {' and '.join(memory[1:])}; disk {disk / 1e6:.1f} MB"


def load(server, port, options):
    choose, began, count = random.Random(1), time.monotonic(), round(options.minutes * 60 * options.rate)
    for number in range(1, count + 1):
        time.sleep(max(began + number / options.rate - time.monotonic(), 0))
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
        connection.request("GET", choose.choices([f"/item/{number}", "/list", "/wait"], [8, 1, 1])[0])
        assert connection.getresponse().read()
        connection.close()
        if not number % (count // 10):
            print(f"{(time.monotonic() - began) / 60:4.1f} min, {number:7,} requests: {figures(server)}", flush=True)
    return count


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mode", default="sample")
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--rate", type=float, default=20, help="requests a second")
    parser.add_argument("--keep", default="1GB")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "shop.py").write_text(APPLICATION)
        gunicorn = ["-m", "gunicorn", "--bind=127.0.0.1:0", "--workers=2", "--threads=4", f"--pythonpath={scratch}"]
        server = Server(
            [*TBPROF, options.mode, f"--keep={options.keep}", "--", sys.executable, *gunicorn, "shop:app"], scratch
        )
        try:
            while not (listening := re.search(r"http://127.0.0.1:(\d+)", server.log.read_text())):
                assert server.process.poll() is None, server.log.read_text()
                time.sleep(0.1)
            sent = load(server, int(listening[1]), options)
            seconds, _ = server.interrupt()
        finally:
            server.kill()
        report = json.loads(subprocess.check_output([*TBPROF, "report", "--json"], cwd=server.folder))
        counted = sum(route["count"] for route in report["routes"])
        print(
            f"{counted:,} of {sent:,} requests counted; {seconds:.1f} s from Ctrl-C to exit",
            *report["warnings"],
            sep="\n",
        )


if __name__ == "__main__":
    main()
