"""All that could pull memory from under a sampler, at once, for the seconds given. It prints what it computed."""

import asyncio
import contextvars
import ctypes
import gc
import os
import sys
import threading
import time
import tracemalloc
import weakref

END = time.monotonic() + float(sys.argv[1])
SOURCE = """
def inner(items):
    return {number} in items
def outer(items):
    return inner(items), sum(item for item in items), (lambda: pause(0))()
"""
ITEMS = list(range(3000))
freed, results = [], set()


def free_code():
    """The code is freed before the next safe point."""
    space = {"pause": time.sleep}
    exec(SOURCE.format(number=-len(freed) % 50 - 50), space)
    watch = weakref.finalize(space["inner"].__code__, freed.append, 1)
    watch.atexit = False
    results.add(space.pop("outer")(ITEMS))
    space.clear()


def down(depth):
    """Python maps and unmaps memory for frames as this goes down and up."""
    return down(depth - 1) + 1 if depth else -1 in ITEMS


def start_threads():
    threads = [threading.Thread(target=lambda: results.add(down(300))) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


@ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)
def called_from_c(_):
    results.add(down(5))


def start_foreign_thread():
    libc, thread = ctypes.CDLL(None), ctypes.c_void_p()
    assert libc.pthread_create(ctypes.byref(thread), None, called_from_c, None) == 0
    libc.pthread_join(thread, None)


async def abandon_tasks():
    loop = asyncio.get_running_loop()
    loop.set_exception_handler(lambda loop, context: None)

    async def forever():
        await loop.create_future()

    for _ in range(20):
        loop.create_task(forever())  # noqa: RUF006
    await asyncio.sleep(0)
    gc.collect(1)


def fill_context():
    for variable in [contextvars.ContextVar(str(number)) for number in range(100)]:
        variable.set(variable)
    results.add(down(20))


def fork():
    if not (child := os.fork()):
        os._exit(down(7))
    results.add(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))


def repeat(*jobs):
    while True:
        for job in jobs:
            job()
        if time.monotonic() > END:
            return


sys.setswitchinterval(0.0005)
threading.Thread(target=lambda: repeat(lambda: down(200)) or time.sleep(1000), daemon=True).start()
fork()
tracemalloc.start()
free_code()
start_threads()
tracemalloc.stop()
others = [
    threading.Thread(target=repeat, args=jobs)
    for jobs in (
        (free_code,),
        (start_threads, start_foreign_thread),
        (lambda: asyncio.run(abandon_tasks()), lambda: contextvars.Context().run(fill_context)),
    )
]
for other in others:
    other.start()
for other in others:
    other.join()
# Still running as the interpreter ends.
threading.Thread(target=lambda: [down(50) for _ in iter(int, 1)], daemon=True).start()
print(sorted(map(str, results)))
