"""Like stages.py, with stages that are all tiny calls or over within a millisecond: `fine_stages.py WORKLOAD`."""

import json
import sys

from stages import spent, timed

NAMES = [f"name {number}" for number in range(20_000)]
NUMBERS = list(range(20_000, 0, -1))
BIG = 7**9000


class Row:
    def __init__(self):
        self._value = 1

    @property
    def value(self):
        return self._value


def small_calls():
    rows = [Row() for _ in range(1000)]

    def attributes():
        for _ in range(800):
            for row in rows:
                if isinstance(row.value, int):
                    row.value  # noqa: B018

    def arithmetic():
        total = 0
        for number in range(700_000):
            total += number

    return lambda: (timed(attributes), timed(arithmetic))


def fine_grain():
    """Two of these spend their time in one operator, and return with no safe point after it."""

    def contains():
        return "missing" in NAMES

    def multiply():
        return BIG * BIG

    def ordering():
        return sorted(NUMBERS)

    def short_loop():
        total = 0
        for number in range(3000):
            total += number

    def tiny(value):
        return value + 1

    def few_calls():
        for number in range(2000):
            tiny(number)

    def one_round():
        for _ in range(250):
            for stage in (contains, multiply, ordering, short_loop, few_calls):
                timed(stage)

    return one_round


WORKLOADS = {"small_calls": small_calls, "fine_grain": fine_grain}

if __name__ == "__main__":
    one_round = WORKLOADS[sys.argv[1]]()
    for _ in range(8):
        one_round()
    print("STAGES", json.dumps(spent))
