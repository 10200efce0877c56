"""Each route's p50 in the report, beside that of an outside client in the same run.

The client sends on time, whether or not it has been answered, and a little faster than the one worker can answer.
"""

import argparse
import contextlib
import queue
import socket
import statistics
import sys
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

from harness import HERE, TBPROF, Server, launcher

from tbprof.traffic.sample_logs import write_sample_logs

TESTS = HERE.parent / "tests"
sys.path.append(str(TESTS))
from queues.client import HOST, LINKS, NOT_OFFERED, Client, is_serving, write_certificate  # noqa: E402
from queues.servers import SERVERS  # noqa: E402

TENSORBOARD_CLIENTS = 20


def send(new_client, paths, every, *, keep_alive=False, most_at_once=64):
    """Each path's median latency. A kept-alive connection is used again only once it has its answer."""
    idle, latencies = queue.LifoQueue(), defaultdict(list)

    def get(path):
        try:
            client = idle.get_nowait()
        except queue.Empty:
            client = new_client()
        client.ask(path).getresponse().read()
        latencies[path.partition("?")[0]].append((client.sent, time.monotonic() - client.sent))
        if not keep_alive:
            client.close()
        idle.put(client)

    began = time.monotonic()
    with ThreadPoolExecutor(most_at_once) as pool:
        jobs = []
        for number, path in enumerate(paths):
            time.sleep(max(began + number * every - time.monotonic(), 0))
            jobs.append(pool.submit(get, path))
        for job in jobs:
            job.result()
    while not idle.empty():
        idle.get().close()
    # The report gives a route's first request apart from its percentiles.
    return {path: statistics.median_low(time for _, time in sorted(each)[1:]) for path, each in latencies.items()}


def worst_route(server, seen):
    """The p50 of the client and of the report, for the route on which they differ most."""
    server.interrupt()
    shown = {row["route"]: row["p50"] for row in server.report()["routes"]}
    path = max(seen, key=lambda path: abs(shown[path] - seen[path]) / max(0.1 * seen[path], 0.005))
    is_close = abs(shown[path] - seen[path]) <= max(0.1 * seen[path], 0.005)
    return f"{1e3 * seen[path]:4.0f} / {1e3 * shown[path]:4.0f}{' ' if is_close else '!'}"


def measure(name, link, mode, scratch):
    with socket.create_server((HOST, 0)) as probe:
        port = probe.getsockname()[1]
    path = scratch / f"{name}.socket"
    place = {"unix": [path], "tls": [port, scratch / "localhost.pem"]}.get(link, [port])
    server = Server([*TBPROF, mode, "--", sys.executable, TESTS / "queues" / "servers.py", name, *place], scratch)

    def new_client():
        return Client(link, str(path) if link == "unix" else (HOST, port))

    with contextlib.ExitStack() as stack:
        stack.callback(server.kill)
        stack.callback(path.unlink, missing_ok=True)
        deadline = time.monotonic() + 60
        while not is_serving(new_client()):
            if server.process.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"{name} did not start:\n{server.log.read_text()}")
            time.sleep(0.05)
        return worst_route(server, send(new_client, ["/long", "/short"] * 20, 0.022, keep_alive=link == "keep-alive"))


def measure_tensorboard(mode, scratch, launch):
    """Twenty clients, each of which asks again as soon as it is answered."""
    logs = scratch / "logs"
    if not logs.exists():
        write_sample_logs(logs, steps=1000)
    flags = ["--host=localhost", "--port=0", "--load_fast=false", "--reload_task=blocking", "--reload_interval=0"]
    server = launch([*TBPROF, mode, f"--logdir={logs}", *flags])
    paths = ["/data/runs", "/data/plugin/scalars/tags", "/data/plugin/scalars/scalars?run=train&tag=loss"] * 100
    seen = send(lambda: Client("tcp", (HOST, server.port)), paths, 0, most_at_once=TENSORBOARD_CLIENTS)
    return worst_route(server, seen)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mode", default="sample")
    parser.add_argument("--only", nargs="*", choices=[*SERVERS, "tensorboard"], default=[*SERVERS, "tensorboard"])
    parser.add_argument("--links", nargs="*", default=["keep-alive", *LINKS])
    arguments = parser.parse_args()
    print(f"{arguments.mode}: the worst route's p50 in ms, client / report. A ! is over 10% and 5 ms apart")
    print(f"{'':16}", *(f"{link:>12}" for link in arguments.links), sep=" | ")
    with launcher() as (scratch, launch):
        write_certificate(scratch / "localhost.pem")
        for name in arguments.only:
            if name == "tensorboard":
                cells = [measure_tensorboard(arguments.mode, scratch, launch)]
            else:
                cells = [
                    " " * 12 if (name, link) in NOT_OFFERED else measure(name, link, arguments.mode, scratch)
                    for link in arguments.links
                ]
            print(f"{name:16}", *cells, sep=" | ", flush=True)


if __name__ == "__main__":
    main()
