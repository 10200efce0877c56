"""Right answer: the sort is by far the slowest line of `work`, though the others run a million tiny lines.

It prints the seconds that each of the four took.
"""
# ruff: noqa: E702
import json
import random
from itertools import pairwise
from time import perf_counter

NUMBERS = [random.random() for _ in range(300_000)]
moments = []


def loop():
    total = 0
    for number in range(300_000):
        total += number


def tiny(number):
    return number + 1


def picked(number):
    number += 1
    return number


def call_often(function):
    for number in range(200_000):
        function(number)


def work():
    loop(); moments.append(perf_counter())
    sorted(NUMBERS); moments.append(perf_counter())
    call_often(tiny); moments.append(perf_counter())
    call_often(picked); moments.append(perf_counter())


moments.append(perf_counter())
work()
print(json.dumps([end - start for start, end in pairwise(moments)]))
