"""What `tbprof sample` costs a server, units included: on its smallest request, among idle threads or tasks, with
nothing to do, and under a paced load. Each figure is against the same server unprofiled, in interleaved pairs."""

import argparse
import contextlib
import platform
import socket
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from random import Random

from harness import HERE, TBPROF, Server
from small_servers import SERVERS

CROWDED = ("idle_threads", "idle_tasks")
LOAD = 0.7


def ask(server, path):
    """The server's cpu time so far, in seconds."""
    with socket.create_connection(("127.0.0.1", server.port), 60) as link:
        link.sendall(f"GET {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nConnection: close\r\n\r\n".encode())
        answer = b""
        while chunk := link.recv(65536):
            answer += chunk
    return int(answer.partition(b"\r\n\r\n")[2].split(b"\r\n")[b"chunked" in answer]) / 1e9


@contextlib.contextmanager
def sampled_and_plain(name, path, scratch):
    with contextlib.ExitStack() as stack:
        servers = []
        for prefix in ([*TBPROF, "sample", "--"], []):
            with socket.create_server(("127.0.0.1", 0)) as probe:
                port = probe.getsockname()[1]
            servers.append(server := Server([*prefix, sys.executable, HERE / "small_servers.py", name, port], scratch))
            server.port = port
            stack.callback(server.kill)
        deadline = time.monotonic() + 120
        for server in servers:
            while True:
                with contextlib.suppress(OSError):
                    for _ in range(30):
                        ask(server, path)
                    break
                if server.process.poll() is not None or time.monotonic() > deadline:
                    sys.exit(f"{name} did not start:\n{server.log.read_text()}")
                time.sleep(0.05)
        time.sleep(2)  # past the checkpoint that saves start-up
        yield servers


def in_turns(servers, pairs):
    for pair in range(pairs):
        yield from servers if pair % 2 else reversed(servers)


def request_cost(name, pairs, scratch):
    path, batch = ("/table", 3) if name in CROWDED else ("/item/small", 20)
    with sampled_and_plain(name, path, scratch) as servers:
        before, seconds = [ask(server, path) for server in servers], {server: [] for server in servers}
        for server in in_turns(servers, pairs):
            began = time.perf_counter()
            for _ in range(batch):
                ask(server, path)
            seconds[server].append(time.perf_counter() - began)
        sampled, plain = ((ask(s, path) - cpu) / (pairs * batch) for s, cpu in zip(servers, before, strict=True))
    latency = statistics.median(first / second for first, second in zip(*seconds.values(), strict=True))
    microseconds = f"{1e6 * plain:10.0f} {1e6 * (sampled - plain):8.0f}"
    print(f"{name:20} {latency:8.3f} {sampled / plain:8.3f} {microseconds}", flush=True)


def paced(server, every, seed):
    """Requests leave on time, whether or not the last is done."""

    def latency(due):
        ask(server, "/table")
        return time.perf_counter() - due

    chance, due, asked = Random(seed), time.perf_counter(), []
    with ThreadPoolExecutor(32) as pool:
        for _ in range(50):
            due += every * chance.uniform(0.5, 1.5)
            time.sleep(max(due - time.perf_counter(), 0))
            asked.append(pool.submit(latency, due))
    return [each.result() for each in asked]


def loaded(pairs, scratch):
    with sampled_and_plain("working", "/table", scratch) as servers:
        readings = [ask(servers[1], "/table") for _ in range(41)]
        every, latencies = (readings[-1] - readings[0]) / 40 / LOAD, {server: [] for server in servers}
        for turn, server in enumerate(in_turns(servers, pairs // 4)):
            latencies[server] += paced(server, every, turn // 2)
    sampled, plain = (statistics.quantiles(each, n=100) for each in latencies.values())
    for name, rank in (("p50", 49), ("p99", 98)):
        print(f"{LOAD:.0%} load, {name}: {sampled[rank] / plain[rank]:.3f} times {1000 * plain[rank]:.1f} ms")


def idle(scratch, seconds=6):
    with sampled_and_plain("fastapi_on_uvicorn", "/item/small", scratch) as servers:
        before = [ask(server, "/item/small") for server in servers]
        time.sleep(seconds)
        used = [(ask(server, "/item/small") - cpu) / seconds for server, cpu in zip(servers, before, strict=True)]
    print(f"idle uvicorn: {used[0]:.2%} of a core, and {used[1]:.2%} unprofiled")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=100)
    everything = [*SERVERS, *CROWDED, "loaded", "idle"]
    parser.add_argument("--only", nargs="*", choices=everything, default=everything)
    arguments = parser.parse_args()
    print(f"Python {platform.python_version()}, as times unprofiled")
    print(f"{'':20}  latency      cpu  µs without  µs more")
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.only:
            if name == "idle":
                idle(scratch)
            elif name == "loaded":
                loaded(arguments.pairs, scratch)
            else:
                request_cost(name, arguments.pairs, scratch)


if __name__ == "__main__":
    main()
