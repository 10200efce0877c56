"""Every way of giving jobs to a ThreadPool."""

from multiprocessing.pool import ThreadPool

from visitor import as_request

UNITS = {"GET /apply": 1, "GET /map": 1, "GET /lazy": 1}
WORK = {"GET /apply": 1, "GET /map": 5, "GET /lazy": 4}
MOVED = ("multiprocessing.pool", "_guarded_task_generation")


def work(number):
    return number * 2


def check(run):
    assert run.report("--activity=background").calls("work") == 1


if __name__ == "__main__":
    with ThreadPool(2) as pool:
        as_request("/apply", lambda: pool.apply_async(func=work, args=[1]).get())
        as_request("/map", lambda: pool.map(work, range(3)) + pool.starmap(work, [[1], [2]]))
        as_request("/lazy", lambda: [*pool.imap(work, [1, 2]), *sorted(pool.imap_unordered(work, [1, 2], 2))])
        pool.apply(work, [1])
