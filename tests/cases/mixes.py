"""Requests made of random mixes of tasks, threads, pools and greenlets, three at a time. Arguments: a seed and a count.

Right answer: facts.json has, for each route, its calls of `step`, the cpu time that those burnt, its longest chain of
sleeps, and its latency by stopwatches inside and outside the application.
"""
import asyncio, json, queue, random, sys, threading, time
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.pool import ThreadPool

import gevent, greenlet
from tbprof.middleware import ASGIMiddleware, WSGIMiddleware

BURN, SLEEP = 0.002, 0.01
# What each kind of plan may hold. The children of all but "each" and "each_async" run side by side.
PLAIN = {"each": "plain", "threads": "plain", "pool": "plain", "thread_pool": "plain", "queue": "plain",
         "child_greenlet": "plain", "green": "green", "loop": "async"}
ASYNC = {"each_async": "async", "gather": "async", "tasks": "async", "wait_for": "async", "to_thread": "plain",
         "executor": "plain", "bridge": "async"}
KINDS = {"plain": PLAIN, "async": ASYNC, "green": {"green": "green"}}
IN_TURN = ("each", "each_async", "child_greenlet", "bridge")


def make_plan(chance, world, depth):
    if depth == 0:
        return "leaf_" + world, []
    kind, inner = chance.choice(sorted(KINDS[world].items()))
    if kind == "loop":
        return kind, [make_plan(chance, inner, depth)]
    return kind, [make_plan(chance, inner, chance.randrange(depth)) for _ in range(chance.randint(1, 3))]


def longest_chain(plan):
    kind, children = plan
    return (sum if kind in IN_TURN else max)(map(longest_chain, children)) if children else SLEEP


def step(burnt):
    began = time.thread_time()
    while time.thread_time() < began + BURN:
        for _ in range(5000):
            pass
    burnt.append(time.thread_time() - began)


def run(plan, burnt):
    kind, children = plan
    jobs = [lambda child=child: run(child, burnt) for child in children]
    if not children:
        step(burnt)
        (gevent.sleep if kind == "leaf_green" else time.sleep)(SLEEP)
    elif kind == "each":
        for job in jobs:
            job()
    elif kind == "threads":
        threads = [threading.Thread(target=job) for job in jobs]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    elif kind == "pool":
        list(pool.map(lambda job: job(), jobs))
    elif kind == "thread_pool":
        thread_pool.map(lambda job: job(), jobs, 1)
    elif kind == "queue":
        done = threading.Semaphore(0)
        for job in jobs:
            orders.put((job, done))
        for _ in jobs:
            done.acquire()
    elif kind == "child_greenlet":
        for job in jobs:
            greenlet.greenlet(job).switch()
    elif kind == "green":
        gevent.joinall([gevent.spawn(job) for job in jobs], raise_error=True)
    else:
        # On a thread of its own, as this one may have a loop running.
        pool.submit(asyncio.run, run_async(children[0], burnt)).result()


async def bridge(awaitables):
    """Plain code in a greenlet has its parent await for it, as under async SQLAlchemy."""
    parent = greenlet.getcurrent()
    child = greenlet.greenlet(lambda: [parent.switch(each) for each in awaitables])
    child.gr_context = parent.gr_context
    wanted = child.switch()
    while not child.dead:
        wanted = child.switch(await wanted)


async def run_async(plan, burnt):
    kind, children = plan
    if not children:
        step(burnt)
        await asyncio.sleep(SLEEP)
    elif kind == "each_async":
        for child in children:
            await run_async(child, burnt)
    elif kind == "gather":
        await asyncio.gather(*(run_async(child, burnt) for child in children))
    elif kind == "tasks":
        await asyncio.wait([asyncio.create_task(run_async(child, burnt)) for child in children])
    elif kind == "wait_for":
        await asyncio.gather(*(asyncio.wait_for(run_async(child, burnt), 600) for child in children))
    elif kind == "to_thread":
        await asyncio.gather(*(asyncio.to_thread(run, child, burnt) for child in children))
    elif kind == "executor":
        loop = asyncio.get_running_loop()
        await asyncio.gather(*(loop.run_in_executor(pool, run, child, burnt) for child in children))
    else:
        await bridge(run_async(child, burnt) for child in children)


def worker():
    while True:
        job, done = orders.get()
        job()
        done.release()


async def request(path, world, plan):
    burnt, fact = [], {"plan": plan, "sleeps": longest_chain(plan)}

    def wsgi(environ, start_response):
        began = time.monotonic()
        run(plan, burnt)
        fact["inside"] = time.monotonic() - began
        return []

    async def asgi(scope, receive, send):
        began = time.monotonic()
        await run_async(plan, burnt)
        fact["inside"] = time.monotonic() - began

    began = time.monotonic()
    if world == "async":
        await ASGIMiddleware(asgi)({"type": "http", "method": "GET", "path": path}, None, None)
    else:
        await asyncio.to_thread(WSGIMiddleware(wsgi), {"PATH_INFO": path}, None)
    facts[path] = fact | {"outside": time.monotonic() - began, "steps": len(burnt), "burnt": sum(burnt)}


def path_of(number):
    """A route for each request, spelt in words that the applications have."""
    return "".join("/left" if bit == "0" else "/right" for bit in f"{number:05b}")


async def main(seed, count):
    asyncio.get_running_loop().set_default_executor(pool)
    chance = random.Random(seed)
    for first in range(0, count, 3):
        worlds = {path_of(number): chance.choice(["plain", "async"]) for number in range(first, first + 3)}
        await asyncio.gather(*(request(path, world, make_plan(chance, world, 3)) for path, world in worlds.items()))


# Enough workers that nested jobs never wait for one.
facts, orders, pool, thread_pool = {}, queue.Queue(), ThreadPoolExecutor(200), ThreadPool(24)
for _ in range(24):
    threading.Thread(target=worker, daemon=True).start()
asyncio.run(main(int(sys.argv[1]), int(sys.argv[2])))
with open("facts.json", "w") as file:
    json.dump(facts, file)
