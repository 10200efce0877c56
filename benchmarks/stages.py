"""Work in stages, each under a stopwatch: `stages.py WORKLOAD LOGDIR`. Prints each stage's wall and cpu seconds.

Run unprofiled, their shares are the truth that a profile should show.
"""

import asyncio
import gzip
import hashlib
import itertools
import json
import re
import sqlite3
import sys
import threading
import time
from collections import Counter

import small_calls

ROUNDS = 8
spent = {"wall": Counter(), "cpu": Counter()}
lock = threading.Lock()


def timed(stage, *arguments):
    wall, cpu = time.perf_counter(), time.thread_time()
    result = stage(*arguments)
    wall, cpu = time.perf_counter() - wall, time.thread_time() - cpu
    with lock:
        spent["wall"][stage.__name__] += wall
        spent["cpu"][stage.__name__] += cpu
    return result


def tensorboard(logs):
    """What TensorBoard does between an event file and an answer."""
    from tensorboard import context
    from tensorboard.backend import json_util
    from tensorboard.backend.event_processing import data_provider, plugin_event_accumulator, plugin_event_multiplexer

    runs = plugin_event_multiplexer.EventMultiplexer(tensor_size_guidance={"scalars": 1000}).AddRunsFromDirectory(logs)
    runs.Reload()
    provider = data_provider.MultiplexerDataProvider(runs, logs)

    def load():
        plugin_event_accumulator.EventAccumulator(min(runs.RunPaths().values())).Reload()

    def read():
        found = provider.read_scalars(context.RequestContext(), experiment_id="", plugin_name="scalars", downsample=999)
        return [[(d.wall_time, d.step, d.value) for d in data] for tags in found.values() for data in tags.values()]

    def cleanse(series):
        return [json_util.Cleanse(series) for _ in range(4)][-1]

    def encode(clean):
        return [json.dumps(clean) for _ in range(4)][-1].encode()

    def compress(body):
        return [gzip.compress(body, 6) for _ in range(4)]

    def one_round():
        timed(load)
        timed(compress, timed(encode, timed(cleanse, timed(read))))

    return one_round


class Point:
    def __init__(self, x, y):
        self.x, self.y = x, y

    @property
    def size(self):
        return abs(self.x) + abs(self.y)

    def moved(self, step):
        return Point(self.x + step, self.y - step)


def mix(total, byte):
    return (total + byte) & 255


def checksum(count):
    total = 0
    for byte in bytes(count):
        total = mix(total, byte)


def plain_loop():
    total = 0
    for number in range(300_000):
        total += number * number % 7


def shapes(_):
    """Each stage is as nearly one kind of work as it can be, which is the worst case for a correction."""
    words, blob = [f"word{number % 977}" for number in range(20_000)], bytes(range(256)) * 40_000
    text = " ".join(words)

    def tiny_calls():
        checksum(400_000)

    def builtins():
        seen, lengths = {}, []
        for word in words * 6:
            seen.setdefault(word.upper(), len(word))
            lengths.append(max(len(word), 7))

    def generators():
        squares = (number * number for number in range(200_000))
        return sum(square + 1 for square in squares if square % 3)

    def objects():
        point = Point(0, 0)
        for step in range(50_000):
            point = point.moved(step if point.size < 100 else -step)

    def coroutines():
        async def hop():
            for _ in range(500):
                await asyncio.sleep(0)

        async def hops():
            await asyncio.gather(*(hop() for _ in range(12)))

        asyncio.run(hops())

    def long_c_calls():
        hashlib.md5(blob).digest()
        re.findall(r"\w+7\b", text)

    def waits():
        for _ in range(5):
            time.sleep(0.005)

    def threads():
        checksum(200_000)

    def one_round():
        for stage in (tiny_calls, builtins, generators, objects, coroutines, plain_loop, long_c_calls, waits):
            timed(stage)
        workers = [threading.Thread(target=timed, args=(threads,)) for _ in range(2)]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()

    return one_round


def statements(_):
    """The quickest statements that there are, beside which the work of counting and shaping them weighs most."""
    database, serial = sqlite3.connect(":memory:"), itertools.count()
    database.execute("CREATE TABLE item (id INTEGER PRIMARY KEY, name)")
    database.executemany("INSERT INTO item VALUES (?, ?)", ((number, f"item {number}") for number in range(1000)))

    def parameters():
        for number in range(5000):
            database.execute("SELECT name FROM item WHERE id = ?", (number,)).fetchall()

    def literals():
        for number in itertools.islice(serial, 1500):
            database.execute(f"SELECT name FROM item WHERE id = {number} AND name <> 'n{number}'").fetchall()

    def quoted_names():
        for number in itertools.islice(serial, 1500):
            database.execute(f'SELECT "item"."name" FROM "item" WHERE "item"."id" = {number} -- a comment').fetchall()

    def one_round():
        for stage in (parameters, literals, quoted_names, plain_loop):
            timed(stage)

    return one_round


def small(_):
    def one_round():
        for stage in small_calls.STAGES:
            timed(stage)

    return one_round


def fine_grain(_):
    """Short functions that take turns. Two spend their time in one operator, with no call or loop after it."""
    names, numbers, big = [f"name {number}" for number in range(20_000)], list(range(20_000, 0, -1)), 7**9000

    def contains():
        return "missing" in names

    def multiply():
        return big * big

    def sort():
        return sorted(numbers)

    def plain_loop():
        total = 0
        for number in range(3000):
            total += number

    def tiny_calls():
        for number in range(2000):
            small_calls.successor(number)

    def one_round():
        for _ in range(50):
            for stage in (contains, multiply, sort, plain_loop, tiny_calls):
                timed(stage)

    return one_round


WORKLOADS = {work.__name__: work for work in (tensorboard, shapes, statements, small, fine_grain)}

if __name__ == "__main__":
    one_round = WORKLOADS[sys.argv[1]](sys.argv[2])
    for _ in range(ROUNDS):
        one_round()
    print("STAGES", json.dumps(spent))
