"""Stages for stages.py that are nearly all small calls, each of one kind. Tracing slows them up to tenfold."""

import dataclasses
import enum
from typing import NamedTuple


class Row:
    def __init__(self, value):
        self._value = value

    @property
    def value(self):
        return self._value

    def scaled(self, factor=1, offset=0):
        return self._value * factor + offset

    def __getitem__(self, index):
        return self._value

    def __len__(self):
        return 1

    def __add__(self, other):
        return self

    def __eq__(self, other):
        return self._value == other._value

    def __hash__(self):
        return self._value

    def __enter__(self):
        return self

    def __exit__(self, *error):
        return False


@dataclasses.dataclass
class Reading:
    step: int
    value: float


class Pair(NamedTuple):
    step: int
    value: float


class Colour(enum.Enum):
    RED = 1


ROWS = [Row(number) for number in range(1000)]
NUMBERS = list(range(1000))
WORDS = [f"word{number}" for number in NUMBERS]
DIGITS = [str(number) for number in NUMBERS]
TABLE = dict.fromkeys(WORDS, 1)


def successor(number):
    return number + 1


def properties():
    for _ in range(50):
        for row in ROWS:
            if isinstance(row.value, int):
                _ = row.value


def operators():
    for _ in range(20):
        for row in ROWS:
            if row + row == row:
                _ = row[0]


def protocols():
    for _ in range(10):
        seen = set(ROWS)
        for row in ROWS:
            with row:
                _ = len(row), row in seen


def conversions():
    for _ in range(15):
        for digits in DIGITS:
            _ = str(int(digits)), float(len(digits)), bool(digits)


def type_checks():
    for _ in range(60):
        for word in WORDS:
            if type(word) is str and isinstance(word, str):
                len(word)


def builtins():
    for _ in range(20):
        for number in NUMBERS:
            _ = min(abs(number), 7), round(number), hasattr(number, "real")


def methods():
    for _ in range(25):
        found = []
        for word in WORDS:
            if word.startswith("w"):
                found.append(TABLE.get(word))


def functions():
    for _ in range(80):
        for number in NUMBERS:
            successor(number)


def keywords():
    for _ in range(40):
        for row in ROWS:
            row.scaled(offset=1)


def constructors():
    for _ in range(15):
        for number in NUMBERS:
            _ = Row(number), Reading(number, 0.5)


def library():
    for _ in range(4):
        for number in NUMBERS:
            _ = Pair(number, 0.5), Colour(1).value


def callbacks():
    for _ in range(20):
        sorted(map(successor, NUMBERS), key=lambda number: -number)


def generators():
    for _ in range(70):
        sum(number + 1 for number in NUMBERS)


def plain_loop():
    total = 0
    for number in range(80_000):
        total += number


def searches():
    """A loop too, whose time is in compiled code that makes no call."""
    found = 0
    for word in WORDS[::3]:
        found += word in WORDS


STAGES = (
    *(properties, operators, protocols, conversions, type_checks, builtins, methods, functions, keywords),
    *(constructors, library, callbacks, generators, plain_loop, searches),
)
