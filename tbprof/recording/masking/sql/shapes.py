"""Makes the shape of a text that holds one statement or several."""

from __future__ import annotations

import re
from itertools import groupby
from typing import NamedTuple

from tbprof.recording.masking.sql.reader import Reader
from tbprof.recording.masking.sql.tokens import MOST_READ, OLD_SHAPE, tokens_of

UNREADABLE, OTHERS = "(a statement that is not text)", "(other statements)"

_HEAD, _TAIL = 1200, 800
_CUT = " ..."
_RELATION = re.compile(r"(table|view|values|table_function|read_(csv|json|parquet)|from_[a-z_]+)\(\?\)")
_STEPS = re.compile(r" \|> \w+\(\?\)")


class Shape(NamedTuple):
    text: str
    batch: bool = False  # it carries many rows or keys at once
    limited: bool = False  # it may be reading one page of many


def shape_of(text: str, dialect: str, failed: bool = False) -> Shape:
    """The text of a statement that `failed` may be no SQL at all, so less of it is trusted."""
    tokens, whole = tokens_of(text, dialect, failed)
    is_too_long = len(text) > MOST_READ
    statements = [list(group) for is_end, group in groupby(tokens, lambda token: token.text == ";") if not is_end]
    if is_too_long and len(statements) > 1:  # a long batch would have another shape for each place that it is cut at
        statements.pop()
    # Drivers send a batch as one text that repeats a statement, with a space before each negative number.
    distinct: dict[str, str] = {}
    batch = limited = in_a_routine = False
    for statement in statements:
        reader = Reader(statement, dialect, accepted=not failed and not in_a_routine)
        read = reader.read()
        distinct.setdefault(read.replace(" ", ""), read)
        batch, limited = batch or reader.batch, limited or reader.limited
        # The body of a trigger or a procedure is stored, and not run.
        words = read.upper().split()
        in_a_routine = (in_a_routine and words != ["END"]) or (words[0] == "CREATE" and "BEGIN" in words)
    shape = ("; ".join(distinct.values()) + _CUT * (not whole)).strip()
    if len(shape) > _HEAD + _TAIL:
        shape = f"{shape[:_HEAD]} ... {shape[-_TAIL:]}"
    return Shape(shape, batch or is_too_long or 2 * len(distinct) <= len(statements), limited)


def masked_again(old_shape: str) -> str:
    """For a shape that tbprof 0.1 stored, which kept every bare word, and in some dialects all double-quoted text."""
    start = _STEPS.split(old_shape)[0]
    steps = "".join(_STEPS.findall(old_shape))
    if start in (UNREADABLE, OTHERS) or _RELATION.fullmatch(start):
        return start + steps
    # A shape was cut where its statement was in doubt, or had failed.
    was_cut = start.endswith(_CUT)
    shape = shape_of(start.removesuffix(_CUT), OLD_SHAPE, failed=was_cut).text
    return (shape.removesuffix(_CUT) + _CUT if was_cut else shape) + steps
