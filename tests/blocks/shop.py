"""A little program for blocks and budgets to be about."""

import functools
import sqlite3

database = sqlite3.connect(":memory:", check_same_thread=False, isolation_level=None)
database.execute("create table item (id integer primary key, price)")
database.executemany("insert into item values (?, ?)", [(number, 1) for number in range(10)])


def price(number):
    return database.execute("select price from item where id = ?", (number % 10,)).fetchone()[0]


def total(count):
    result = 0
    for number in range(count):
        result += price(number)
    return result


def logged(function):
    @functools.wraps(function)
    def wrapper(*args):
        return function(*args)

    return wrapper


class Cart:
    def __init__(self):
        self.items = []

    @property
    def size(self):
        return len(self.items)

    @logged
    def add(self, item):
        self.items.append(item)

    @logged
    def clear(self):
        self.items.clear()

    @classmethod
    def empty(cls):
        def make():
            return cls()

        return make()
