"""Semaphores: one that is free, one that another thread has, and one that is released too often."""

import threading

from visitor import as_request

UNITS = {"GET /free": 1, "GET /taken": 1, "GET /too-often": 1}
WORK = {"GET /free": 2, "GET /taken": 1}
MOVED = ("threading", "BoundedSemaphore")


def work():
    return "done"


def free():
    places = threading.Semaphore(2)
    with places, places:
        return work(), work(), places.acquire(blocking=False)


def taken():
    place = threading.Semaphore(0)
    refused = place.acquire(timeout=0.01)
    threading.Timer(0.01, place.release).start()
    with place:
        return refused, work()


def too_often():
    bounded = next(kind for kind in threading.Semaphore.__subclasses__() if kind.__name__.startswith("Bounded"))
    try:
        return bounded(1).release()
    except ValueError as error:
        return error


if __name__ == "__main__":
    as_request("/free", free)
    as_request("/taken", taken)
    as_request("/too-often", too_often)
