"""`tbprof wall` beside the plain yappi recipe, as the number of requests grows. Takes about four minutes."""

import statistics
import sys

from harness import HERE, TBPROF, launcher

from tbprof.traffic.sample_logs import write_sample_logs

PATH = "/data/plugin/scalars/tags"


def growth(start):
    def run(name, count, path=lambda number: PATH):
        server = start(name)
        for number in range(count):
            server.get(path(number))
        seconds, memory = server.interrupt()
        if name == "tbprof":
            assert sum(route["count"] for route in server.report()["routes"]) == count
        print(f"{name:8} {count:6,} requests: {memory / 1e6:6.0f} MB, {seconds:5.2f} s from Ctrl-C to exit", flush=True)
        return seconds, memory

    print("Memory is the peak of the largest process, tbprof's own included.")
    _, plain_memory = run("none", 10_000)
    recipe_seconds, _ = run("recipe", 1_000)
    rounds = [(run("tbprof", 1_000), run("tbprof", 10_000)) for _ in range(3)]
    few, many = (statistics.median(pair[side][0] for pair in rounds) for side in (0, 1))
    print(f"memory above unprofiled at 10,000: {(max(pair[1][1] for pair in rounds) - plain_memory) / 1e6:.0f} MB")
    print(f"Ctrl-C to exit: {few:.2f} s at 1,000, {many:.2f} s at 10,000")
    print(f"the recipe takes {recipe_seconds / few:.0f} times as long at 1,000")

    print("\n10,000 requests, each for another URL:")
    run("tbprof", 10_000, lambda number: f"/page-{number}")


def main():
    with launcher() as (scratch, launch):
        write_sample_logs(scratch / "logs", steps=20)
        flags = [f"--logdir={scratch / 'logs'}", "--port=0", "--load_fast=false"]
        commands = {name: [sys.executable, HERE / "tensorboard_under.py", name] for name in ("none", "recipe")}
        commands["tbprof"] = [*TBPROF, "wall"]
        growth(lambda name: launch([*commands[name], *flags]))


if __name__ == "__main__":
    main()
