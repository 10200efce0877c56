"""Stops servers at random moments under load, and checks that no profile is lost and no process is left.

A seed decides all but the timing, so `--first-seed N --runs 1` tries one stop again.
"""

import argparse
import contextlib
import http.client
import multiprocessing.connection
import os
import random
import shutil
import signal
import socket
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import psutil

from tbprof.cli.main import main as tbprof_main
from tbprof.recording.load import load
from tbprof.recording.milestones import Milestones
from tbprof.supervise.process_tree import group_of
from tbprof.traffic.sample_logs import write_sample_logs

CLIENTS, MOST_REQUESTS, PAUSE_SECONDS, PATIENCE_SECONDS = 3, 200, 0.1, 120
HERE = Path(__file__).parent
# tbprof's own imports would cost more than all the rest of a small stop.
FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["tbprof.cli.record", "tbprof.cli.main", "tbprof.traffic.sample_logs"])
APP = "-- python soak_app.py"
ANY_SIGNAL = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
NO_HANG_UP = (signal.SIGINT, signal.SIGTERM)


class Kind(NamedTuple):
    weight: int  # in a thousand. The dearer a stop, the fewer of them
    arguments: str
    signals: tuple[signal.Signals, ...] = ANY_SIGNAL
    reloads: bool = False
    path: str = "/work"
    handler: str = "work"


TENSORBOARD = "--logdir={logs} --host=127.0.0.1 --port={port} --load_fast="
KINDS = {
    "plain": Kind(470, APP + " plain {port}"),
    "slow save": Kind(300, f"--grace=1 {APP} slow_save {{port}}"),
    "large save": Kind(4, f"--grace=1 {APP} large_save {{port}}"),
    "small reloader": Kind(174, APP + " small_reloader {port}", reloads=True),
    "werkzeug reloader": Kind(10, APP + " werkzeug_reloader {port}", reloads=True),
    "django reloader": Kind(20, APP + " django_reloader {port}", reloads=True),
    "uvicorn reloader": Kind(
        4, "-- python -m uvicorn --reload --lifespan=off --host=127.0.0.1 --port={port} soak_app:asgi", reloads=True
    ),
    # A hang-up asks gunicorn to reload, not to stop.
    "gunicorn": Kind(14, "-- python -m gunicorn --no-control-socket -w2 -b127.0.0.1:{port} soak_app:wsgi", NO_HANG_UP),
    "tensorboard": Kind(2, TENSORBOARD + "false", path="/data/runs", handler="CorePlugin._serve_runs"),
    "tensorboard, rust": Kind(2, TENSORBOARD + "true", path="/data/runs", handler="CorePlugin._serve_runs"),
}


def run_tbprof(folder, arguments):
    # A group, not a session: Linux gives each session its own share of the machine, whatever `nice` says.
    os.setpgid(0, 0)
    os.chdir(folder)
    output = os.open("output.txt", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.dup2(output, 1), os.dup2(output, 2)
    sys.argv = ["tbprof", *arguments]
    tbprof_main()


def left_in_group(group):
    left = []
    for pid in psutil.pids():
        with contextlib.suppress(psutil.Error):
            if group_of(pid) == group and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                left.append(pid)
    return left


class Stop:
    _launching = threading.Lock()

    def __init__(self, seed, scratch):
        self.choose = choose = random.Random(seed)
        (self.name,) = choose.choices(list(KINDS), [kind.weight for kind in KINDS.values()])
        self.kind, self.mode = KINDS[self.name], choose.choice(["wall", "cpu", "both"])
        self.signal, self.times = choose.choice(self.kind.signals), choose.choice([1, 1, 2])
        self.to = choose.choice(["tbprof", "server", "group"])
        self.edits = self.kind.reloads and choose.random() < 0.5
        self.seed, self.logs, self.folder = seed, scratch / "logs", scratch / str(seed)
        self.answered, self.stopping, self.group = [], threading.Event(), None

    def __str__(self):
        edit = ", after an edit" if self.edits else ""
        return f"seed {self.seed} ({self.name}, {self.mode}, {self.signal.name} x{self.times} to {self.to}{edit})"

    def wait_for(self, condition, what):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (result := condition()):
            if time.monotonic() > deadline or self.has_ended(0.1):
                raise TimeoutError(what)
        return result

    def has_ended(self, seconds):
        return bool(multiprocessing.connection.wait([self.tbprof.sentinel], seconds))

    def launch(self):
        self.folder.mkdir()
        shutil.copy(HERE / "soak_app.py", self.folder)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        words = [word.format(port=self.port, logs=self.logs) for word in self.kind.arguments.split()]
        arguments = [self.mode, *(sys.executable if word == "python" else word for word in words)]
        self.tbprof = FORKS.Process(target=run_tbprof, args=(self.folder, arguments))
        with self._launching:
            self.tbprof.start()
        self.group = self.tbprof.pid

    def browse(self):
        for _ in range(MOST_REQUESTS):
            if self.stopping.wait(PAUSE_SECONDS):
                return
            client = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_SECONDS)
            with contextlib.suppress(OSError, http.client.HTTPException), contextlib.closing(client):
                client.request("GET", self.kind.path)
                response = client.getresponse()
                if response.read() and response.status == 200:
                    self.answered.append(response.status)

    def stop_under_load(self):
        self.recording = self.wait_for(lambda: next(self.folder.glob(".tbprof/*Z-*"), None), "never began")
        marks = Milestones(self.recording)
        self.wait_for(lambda: marks.reached("opened"), "never opened its port")
        clients = [threading.Thread(target=self.browse) for _ in range(CLIENTS)]
        for client in clients:
            client.start()
        self.wait_for(lambda: self.answered, "never answered")
        before_edit = len(self.answered)
        if self.edits:
            with (self.folder / "soak_app.py").open("a") as source:
                source.write("\n")
        time.sleep(self.choose.uniform(0, 2 if self.edits else 0.4))
        first_python = min(self.recording.glob("*-*.jsonl"), key=lambda path: int(path.stem.partition("-")[2]))
        pid = {"tbprof": self.tbprof.pid, "group": -self.tbprof.pid, "server": int(first_python.stem.partition("-")[0])}
        # A reloaded process goes on answering while it saves, though its profile has ended.
        self.surely_served = before_edit if self.edits else len(self.answered)
        for _ in range(self.times):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid[self.to], self.signal)
            time.sleep(self.choose.uniform(0, 0.2))
        self.stopping.set()
        if not self.has_ended(PATIENCE_SECONDS):
            raise TimeoutError("never ended")
        for client in clients:
            client.join()

    def faults(self, output):
        profile, table = load(self.recording), self.folder / "profile-ncalls.txt"
        rows = table.read_text().splitlines() if table.exists() else []
        calls = sum(int(row.split()[0]) for row in rows if row.endswith(f"({self.kind.handler})"))
        faults = {
            "left processes": left_in_group(self.tbprof.pid),
            "no tables": not rows,
            "cut off": any(process.profiled and not process.complete for process in profile.processes),
            "killed": "killing" in output,
            "lost calls": calls < self.surely_served,
            "lost requests": len(profile.units) < self.surely_served,
            "the save was not slow": self.name == "slow save" and "saving slowly" not in output,
            "noise": "Internal Error" in output or "tbprof failed" in output or "_start_agent" in output,
        }
        return [fault for fault, happened in faults.items() if happened]

    def clear_up(self):
        self.stopping.set()
        group, self.group = self.group, None
        if group is not None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(group, signal.SIGKILL)

    def run(self, keep):
        """Returns what went wrong, if anything."""
        self.launch()
        try:
            self.stop_under_load()
            faults = self.faults((self.folder / "output.txt").read_text())
        except TimeoutError as error:
            faults = [str(error)]
        finally:
            self.clear_up()
        if faults and keep:
            shutil.copytree(self.folder, keep / str(self.seed), dirs_exist_ok=True)
        shutil.rmtree(self.folder)
        return ", ".join(faults)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--at-once", type=int, default=3)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="Copy the files of each stop that went wrong here.")
    arguments = parser.parse_args()
    # Started with `&` or nohup, this process ignores these, and so would every server.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are cleared up
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(arguments.at_once) as pool:
        seeds = range(arguments.first_seed, arguments.first_seed + arguments.runs)
        stops, bad = [Stop(seed, Path(scratch)) for seed in seeds], 0
        if any("{logs}" in stop.kind.arguments for stop in stops):
            write_sample_logs(Path(scratch) / "logs", steps=20)
        try:
            for stop, faults in zip(stops, pool.map(lambda stop: stop.run(arguments.keep), stops), strict=True):
                bad += bool(faults)
                print(f"{stop}: {faults or 'ok'}", flush=True)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            for stop in stops:
                stop.clear_up()
    print(", ".join(f"{count} {name}" for name, count in Counter(stop.name for stop in stops).most_common()))
    print(f"{bad} of {len(stops)} stops went wrong")
    sys.exit(bool(bad))


if __name__ == "__main__":
    main()
