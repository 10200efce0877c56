"""A statement's shape: its text without literals, parameters and comments. Nothing else of it may reach a file.

Where the text could be read in two ways, so that a literal might pass for code, the shape ends there.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

SQLITE, POSTGRES, ANY_SQL = "sqlite", "postgres", "any"  # DuckDB reads text as PostgreSQL does
UNREADABLE = "(a statement that is not text)"

MOST_READ = 200_000
_HEAD, _TAIL = 1200, 800
_LONG_LIST = 10  # a shorter one after IN is likely a fixed set of states

_NAME_IN_BRACKETS = r"(?P<word3>\[[^\W\d][\w -]*\])"
_BACKTICKS = r"(?P<word2>(?:`[^`]*`)+)"
# A backslash before a quote may or may not escape it, depending on the server's settings.
_PLAIN_STRING = r"(?:'(?:[^'\\]|\\(?!'))*')+(?!')"
_DIALECTS = {
    SQLITE: (
        r"(?P<space2>--[^\n]*)",
        r"(?P<string>[xX]?(?:'[^']*')+(?!'))",
        r'(?P<quoted>(?:"[^"]*")+(?!"))',
        _BACKTICKS,
        _NAME_IN_BRACKETS,
        r"(?P<doubt2>\[|\$\w*\$)",
    ),
    POSTGRES: (
        r"(?P<space2>--[^\r\n]*)",
        rf"(?P<string>[eE]'(?:[^'\\]|\\.|'')*'(?!')|(?:[xXbBnN]|[uU]&)?{_PLAIN_STRING}"
        r"|(?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?P=tag))",
        r'(?P<quoted>(?:"[^"]*")+(?!"))',
        r"(?P<doubt2>\$(?!\d)[^\s$]*\$)",
    ),
    ANY_SQL: (
        r"(?P<space2>--\s[^\n]*)",
        rf"(?P<string>(?:[xXbBnNeE]|[uU]&|_\w+)?{_PLAIN_STRING})",
        r'(?P<quoted>"[^"\\]*"(?!"))',
        _BACKTICKS,
        _NAME_IN_BRACKETS,
        r"(?P<doubt2>--|#|\[|\$(?!\d)[^\s$]*\$|[nN]?[qQ]')",
    ),
}
_COMMON = (
    r"(?P<space>\s+|/\*(?:(?!/\*).)*?\*/)",  # some databases nest comments, and some do not
    r"(?P<value>\.?\d[\w.]*(?:(?<=[eE])[+-]\d\w*)?|\?\d*|%\([^()]*\)[sbt]|%[sbt]\b|[:@$]\w+|(?i:true|false)\b)",
    r"(?P<word>\w[\w$]*)",
    r"""(?P<doubt>['"`]|/\*)""",
    r"(?P<sign>::|.)",
)
_NOT_PLAIN = re.compile(r"""["`\[\\$#]|--|/\*|%\(""")
_STRING, _INTEGER = re.compile(r"'[^']*'"), re.compile(r"\b[0-9]+\b")
_RANDOM_DIGITS = 12  # as in the name of a temporary table
_RANDOM_PART = re.compile(rf"[0-9a-f]{{{_RANDOM_DIGITS},}}")
_BEFORE_A_NAME = {".", "AS", "JOIN", "INTO", "UPDATE", "TABLE", "INDEX", "SET"}
_BEFORE_A_MADE_UP_NAME = {"SAVEPOINT", "DECLARE", "CLOSE"}
_BEFORE_A_SIGN = {*"(,=<>+-*/", "SELECT", "AND", "OR", "BETWEEN", "THEN", "ELSE", "WHEN", "LIMIT", "OFFSET"}
_CLAUSES = {"SELECT", "DELETE", "FROM", "WHERE", "SET", "INTO", "VALUES", "RETURNING", "ORDER", "ON"}
_SUBQUERIES = {"SELECT", "WITH", "VALUES", "FROM"}


class Shape(NamedTuple):
    text: str
    batch: bool = False  # it carries many rows or keys at once
    limited: bool = False  # it may be reading one page of many


class _Token(NamedTuple):
    kind: str
    text: str
    spaced: bool  # from the one before


@cache
def _pattern(dialect: str) -> re.Pattern[str]:
    return re.compile("|".join((*_DIALECTS[dialect], *_COMMON)), re.DOTALL)


def _tokens(text: str, dialect: str, failed: bool) -> tuple[list[_Token], bool]:
    """As many as can be trusted, and whether that is all of them."""
    tokens: list[_Token] = []
    spaced, first_string, whole = False, None, len(text) <= MOST_READ
    for match in _pattern(dialect).finditer(text, 0, MOST_READ):
        kind = (match.lastgroup or "").rstrip("23")
        if kind == "space":
            spaced = True
            continue
        # As in 'O'Brien', where somebody forgot to escape a quote. Then no string is known to end where it seems to.
        runs_on = kind in ("word", "value") and not spaced and tokens and tokens[-1].kind in ("string", "quoted")
        if kind == "doubt" or runs_on or (failed and kind == "string"):
            return tokens[:first_string], False
        if kind == "string" and first_string is None:
            first_string = len(tokens)
        tokens.append(_Token(kind, match[0], spaced))
        spaced = False
    return tokens, whole


def _past_brackets(tokens: list[_Token], place: int) -> tuple[int, int]:
    """The place after the bracket that closes the one at `place`, and the number of items between them."""
    depth, items = 0, 1
    for end in range(place, len(tokens)):
        text = tokens[end].text
        depth += (text in ("(", "[")) - (text in (")", "]"))
        items += text == "," and depth == 1
        if not depth:
            return end + 1, items
    return len(tokens), items


class _Reader:
    def __init__(self, tokens: list[_Token], quotes_may_be_strings: bool) -> None:
        self._tokens, self._quotes_may_be_strings = tokens, quotes_may_be_strings
        self._place = 0
        self._last = self._before_last = ""
        self._clauses = [""]  # for each open parenthesis
        self.batch = self.limited = False

    def _ahead(self, steps: int = 0) -> str:
        place = self._place + steps
        return self._tokens[place].text.upper() if place < len(self._tokens) else ""

    def _is_a_name(self) -> bool:
        """SQLite and MySQL take "text" for a string wherever a value can stand."""
        last, clause = self._last, self._clauses[-1]
        if not self._quotes_may_be_strings or self._ahead(1) == "." or clause == "columns":
            return True
        if last == "FROM":
            return clause == "tables"
        return (last in _BEFORE_A_NAME and self._before_last != "VACUUM") or (last, clause) == (",", "SET")

    def _follow_clause(self, word: str) -> None:
        clause = self._clauses[-1]
        if word == "(":
            self._clauses.append("columns" if clause == "INTO" else "")
        elif word == ")" and len(self._clauses) > 1:
            self._clauses.pop()
        elif word == "FROM" and clause in ("SELECT", "DELETE") and self._last != "DISTINCT":
            self._clauses[-1] = "tables"
        elif word in _CLAUSES or word == ";":
            self._clauses[-1] = word
        self.limited |= word in ("LIMIT", "FETCH", "TOP")
        self.batch |= word == "UNNEST" or (word == "ANY" and self._before_last != "?")

    def _skip_list(self) -> None:
        self._place, items = _past_brackets(self._tokens, self._place)
        self.batch |= self._last != "VALUES" and items >= _LONG_LIST
        while self._last == "VALUES" and (self._ahead(), self._ahead(1)) == (",", "("):
            self._place, _ = _past_brackets(self._tokens, self._place + 1)
            self.batch = True

    def _next_piece(self) -> str:
        (kind, text, _), last = self._tokens[self._place], self._last
        if text == "[" or (text == "(" and last in ("IN", "VALUES") and self._ahead(1) not in _SUBQUERIES):
            empty = self._ahead(1) == "]" and last != "ARRAY"  # of a type, as in integer[]
            self._skip_list()
            return "[]" if empty else "[...]" if text == "[" else "(...)"
        if text in ("-", "+") and last in _BEFORE_A_SIGN and self._ahead(1).lstrip(".")[:1].isdigit():
            self._place += 1
            kind = "value"
        hidden = kind in ("value", "string") or last in _BEFORE_A_MADE_UP_NAME
        hidden = hidden or (kind == "quoted" and not self._is_a_name())
        self._place += 1
        if not hidden:
            self._follow_clause(text.upper())
        return "?" if hidden else _RANDOM_PART.sub("?", text) if len(text) >= _RANDOM_DIGITS else text

    def pieces(self) -> Iterator[str]:
        while self._place < len(self._tokens):
            spaced = self._tokens[self._place].spaced
            piece = self._next_piece()
            self._before_last, self._last = self._last, piece.upper()
            yield " " * spaced + piece


def with_plain_values(text: str) -> str:
    """A text of the same shape, which many share that differ only in their values. Far quicker than `shape_of`."""
    if len(text) > MOST_READ or _NOT_PLAIN.search(text):
        return text
    return _INTEGER.sub("0", _STRING.sub("''", text))


def shape_of(text: str, dialect: str, failed: bool = False) -> Shape:
    """The text of a statement that `failed` may be no SQL at all, so less of it is trusted."""
    tokens, whole = _tokens(text, dialect, failed)
    reader = _Reader(tokens, quotes_may_be_strings=dialect != POSTGRES or failed)
    shape = ("".join(reader.pieces()).rstrip("; ") + " ..." * (not whole)).strip()
    if len(shape) > _HEAD + _TAIL:
        shape = f"{shape[:_HEAD]} ... {shape[-_TAIL:]}"
    return Shape(shape, reader.batch or len(text) > MOST_READ, reader.limited)
