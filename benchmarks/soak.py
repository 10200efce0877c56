"""Stops real TensorBoard at random moments under load, and checks that no profile is lost and no process is left."""

import argparse
import contextlib
import http.client
import os
import random
import shutil
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from harness import TBPROF, launcher

from tbprof.traffic.sample_logs import write_sample_logs

PATHS = ["/data/runs", "/data/plugin/scalars/tags", "/data/plugins_listing"]
CLIENTS, MOST_REQUESTS = 3, 2000


def group_members(group):
    rows = (
        line.split()
        for line in subprocess.check_output(["ps", "-A", "-o", "pid=,pgid=,state="], text=True).splitlines()
    )
    return [int(pid) for pid, pgid, state in rows if int(pgid) == group and not state.startswith("Z")]


def one_run(seed, logs, launch):
    """Returns what went wrong, if anything."""
    choose = random.Random(seed)
    mode, fast = choose.choice(["wall", "cpu", "both"]), choose.choice(["true", "false"])
    number = choose.choice([signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
    to, times = choose.choice(["tbprof", "server", "group"]), choose.choice([1, 1, 2])
    server = launch([*TBPROF, mode, f"--logdir={logs}", "--port=0", f"--load_fast={fast}"])
    tbprof, answered = server.process.pid, []

    def browse():
        with contextlib.suppress(OSError, http.client.HTTPException):
            for request in range(MOST_REQUESTS):
                answered.append(server.get(PATHS[request % len(PATHS)]))

    clients = [threading.Thread(target=browse) for _ in range(CLIENTS)]
    for client in clients:
        client.start()
    time.sleep(choose.uniform(0, 0.7))
    (recorded,) = server.folder.glob(".tbprof/*/[0-9]*.jsonl")
    pid = {"tbprof": tbprof, "group": -tbprof, "server": int(recorded.name.partition("-")[0])}[to]
    surely_served = len(answered)
    for _ in range(times):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)
        time.sleep(choose.uniform(0, 0.2))
    server.process.wait(timeout=120)
    for client in clients:
        client.join()

    report, output = server.report(), server.log.read_text()
    faults = {
        "left processes": group_members(tbprof),
        "no tables": not (server.folder / "profile-cumtime.txt").exists() or len(report["functions"]) < 3000,
        "cut off": any(process["profiled"] and not process["complete"] for process in report["processes"]),
        "lost requests": sum(route["count"] for route in report["routes"]) < surely_served,
        "noise": "Internal Error" in output or "tbprof failed" in output,
    }
    found = [fault for fault, happened in faults.items() if happened]
    shutil.rmtree(server.folder)
    return found and f"seed {seed} ({mode}, {number.name} x{times} to {to}): {', '.join(found)}\n{output[:3000]}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--at-once", type=int, default=2)
    arguments = parser.parse_args()
    seeds, bad = range(arguments.first_seed, arguments.first_seed + arguments.runs), 0
    with launcher() as (scratch, launch), ThreadPoolExecutor(arguments.at_once) as pool:
        write_sample_logs(scratch / "logs", steps=100)
        for done, fault in enumerate(pool.map(lambda seed: one_run(seed, scratch / "logs", launch), seeds), start=1):
            bad += bool(fault)
            if fault or done % 20 == 0:
                print(fault or f"{done} runs", flush=True)
    print(f"{bad} of {arguments.runs} runs went wrong")
    sys.exit(bool(bad))


if __name__ == "__main__":
    main()
