"""Decides, for each token of one statement, whether it is kept or masked.

In a query that the database accepted, a word can only be a keyword or a name, with the few exceptions that are below.
In any other command a word may be a value, as in `PRAGMA key=word`, and a statement that failed may be no SQL at all.
These keep only their keywords, and a command also the name of what it acts on.
"""

from __future__ import annotations

import re

from tbprof.recording.masking.sql.keywords import KEYWORDS
from tbprof.recording.masking.sql.tokens import ANY_SQL, DUCKDB, MYSQL, OLD_SHAPE, SQLITE, Token

MASK = "?"

_LONG_LIST = 10  # a shorter one after IN is likely a fixed set of states
_CLOSING = {"(": ")", "[": "]", "{": "}"}
_QUOTED_NAME = re.compile(r".[^\W\d][\w $?-]*.")  # a path, an address or a number is data, even as a column's name
_RANDOM_PART = re.compile(r"[0-9a-f]{12,}(_[0-9]+)*")  # as in a temporary table, or DuckDB's name for a data frame

_SUBQUERIES = {"SELECT", "WITH", "VALUES", "FROM"}
_QUERIES = {*_SUBQUERIES, "INSERT", "UPDATE", "DELETE", "REPLACE", "MERGE", "PIVOT", "UNPIVOT"}
_CLAUSES = {*_QUERIES, "WHERE", "SET", "INTO", "RETURNING", "GROUP", "HAVING", "ORDER", "LIMIT", "WINDOW", "QUALIFY"}
_BEFORE_A_SIGN = {*"(,=<>+-*/", "SELECT", "AND", "OR", "BETWEEN", "THEN", "ELSE", "WHEN", "LIMIT", "OFFSET"}
_BEFORE_A_VALUE = {*"=<>|~", "LIKE", "ILIKE", "GLOB", "MATCH", "REGEXP", "BETWEEN", "THEN", "ELSE", "IS"}
_BEFORE_A_TABLE = {"FROM", "JOIN", "LATERAL", "USING", ",", "("}

# Commands that have a query in them, and the words after which it begins.
_HOLD_A_QUERY = {"CREATE", "COPY", "DECLARE", "PREPARE", "EXPLAIN", "DESCRIBE", "SUMMARIZE"}
_BEFORE_A_QUERY = {"AS", "FOR", "EXPLAIN", "ANALYZE", "VERBOSE", "PLAN", "DESCRIBE", "SUMMARIZE"}
# Verbs, and kinds of object, that the name of a command's subject follows.
_NAME_THEIR_SUBJECT = {"PRAGMA", "SHOW", "CALL", "EXEC", "EXECUTE", "COPY", "TRUNCATE", "ANALYZE", "DESCRIBE"}
_OBJECTS = {"TABLE", "VIEW", "INDEX", "TRIGGER", "SEQUENCE", "FUNCTION", "PROCEDURE", "MACRO", "EXTENSION", "EXISTS"}
_PLAIN_SIGNS = {*"(),.:=<>*/+-", "::"}

# DuckDB reads `FROM sales.csv` and `read_csv(sales)` as if the words were strings, and so do others.
_READ_FILES = {DUCKDB, ANY_SQL, OLD_SHAPE}
_FILE_ENDINGS = {"CSV", "TSV", "JSON", "JSONL", "NDJSON", "PARQUET", "XLSX", "AVRO", "ARROW", "GZ", "ZST"}
_FILE_ENDINGS |= {"DB", "DDB", "DUCKDB", "SQLITE", "SHP", "GPKG", "FGB", "VORTEX", "LANCE"}
_QUOTE_STRINGS = {SQLITE, MYSQL, ANY_SQL}  # these take "text" for a string wherever a value can stand


class _Level:
    """What is known inside one pair of parentheses."""

    def __init__(self, is_query: bool, clause: str = "", is_value: bool = False) -> None:
        self.is_query, self.clause = is_query, clause
        self.is_value = is_value  # all of it, such as the right side of a comparison
        self.in_value = is_value  # the part that is being read


class Reader:
    def __init__(self, tokens: list[Token], dialect: str, accepted: bool) -> None:
        self._tokens, self._dialect, self._accepted = tokens, dialect, accepted
        self._words = [token.text.upper() for token in tokens]
        self._place = 0
        self._last = self._before_last = ""
        self._last_was_a_table = False
        self._verb = next((word for word in self._words if word != "("), "")
        self._levels = [_Level(accepted and self._verb in _QUERIES)]
        self._heading: set[str] = set()  # the keywords before the first other word
        self._names_read = 0
        self._known: set[str] = set()
        self.batch = self.limited = False

    def read(self) -> str:
        pieces = []
        while self._place < len(self._tokens):
            spaced, is_a_table = self._tokens[self._place].spaced, self._is_at_a_table()
            piece = self._next_piece()
            if spaced or not piece == self._last == MASK:
                pieces.append(" " * spaced + piece)
            self._before_last, self._last = self._last, piece.upper()
            self._last_was_a_table = is_a_table and self._last not in _QUERIES and self._last not in _BEFORE_A_TABLE
        return "".join(pieces).strip()

    def _ahead(self, steps: int = 0) -> str:
        place = self._place + steps
        return self._words[place] if place < len(self._words) else ""

    def _next_piece(self) -> str:
        kind, text, _ = self._tokens[self._place]
        if kind in ("word", "name", "quoted"):
            return self._keyword_or_name()
        if text in ("[", "{") or (text == "(" and self._opens_a_list()):
            return self._list()
        if text in ("-", "+") and self._last in _BEFORE_A_SIGN and self._ahead(1).lstrip(".")[:1].isdigit():
            self._place += 1
            kind = "value"
        self._place += 1
        if kind != "sign":
            return MASK
        self._follow_sign(text)
        return text if self._levels[-1].is_query or text in _PLAIN_SIGNS else MASK

    def _opens_a_list(self) -> bool:
        if self._last == "VALUE":  # MySQL's other word for VALUES
            return self._levels[-1].clause == "INTO" or self._verb in ("INSERT", "REPLACE")
        return self._last in ("IN", "VALUES") and self._ahead(1) not in _SUBQUERIES

    def _skip_brackets(self) -> int:
        """Returns the number of items between them."""
        depth, items = 0, 1
        while word := self._ahead():
            self._place += 1
            depth += (word in _CLOSING) - (word in (")", "]", "}"))
            items += word == "," and depth == 1
            if not depth:
                break
        return items

    def _list(self) -> str:
        opening, are_rows = self._ahead(), self._last in ("VALUES", "VALUE")
        is_a_type = self._ahead(1) == "]" and self._last != "ARRAY"  # as in integer[]
        self.batch |= self._skip_brackets() >= _LONG_LIST and not are_rows and opening != "{"
        while are_rows and (self._ahead(), self._ahead(1)) == (",", "("):
            self._place += 1
            self._skip_brackets()
            self.batch = True
        return "[]" if is_a_type else f"{opening}...{_CLOSING[opening]}"

    def _is_at_a_table(self) -> bool:
        clause = self._levels[-1].clause
        return self._last in ("PIVOT", "UNPIVOT") or (clause == "tables" and self._last in _BEFORE_A_TABLE)

    def _follow_sign(self, sign: str) -> None:
        level = self._levels[-1]
        if sign == "(" and self._last_was_a_table and self._dialect in _READ_FILES:
            self._levels.append(_Level(False, "arguments"))
        elif sign == "(":
            clause = "columns" if level.clause == "INTO" else "tables" if self._is_at_a_table() else ""
            self._levels.append(_Level(level.is_query, clause, level.in_value))
        elif sign == ")" and len(self._levels) > 1:
            self._levels.pop()
        elif sign == ",":
            level.in_value = level.is_value
        elif sign in _BEFORE_A_VALUE:
            level.in_value = True

    def _begins_a_query(self, word: str) -> bool:
        """Inside a command, or among the arguments of a function that reads a file."""
        if not self._accepted or word not in _QUERIES:
            return False
        if self._verb == "CREATE":
            # SQLite looks at the words of a view only when it is used, and never at those of a virtual table.
            kinds = {"TABLE"} if self._dialect == SQLITE else {"TABLE", "VIEW"}
            if "VIRTUAL" in self._heading or not kinds & self._heading:
                return False
        follows = self._last in _BEFORE_A_QUERY or (word == "SELECT" and self._last in ("(", ")"))
        return follows and self._verb in _HOLD_A_QUERY | _QUERIES

    def _ends_the_query(self, word: str) -> bool:
        if self._dialect == ANY_SQL:  # SQL Server needs no semicolon before the next command
            return word in ("EXEC", "EXECUTE", "CREATE", "ALTER", "SETTINGS", "OPTIONS")
        return word == "COPY" and self._last == "("

    def _follow_keyword(self, word: str) -> None:
        level = self._levels[-1]
        level.is_query = not self._ends_the_query(word) if level.is_query else self._begins_a_query(word)
        level.in_value = word in _BEFORE_A_VALUE or (level.in_value and word in ("NOT", "DISTINCT", "FROM", "COALESCE"))
        if word == "FROM":
            # Not in `IS DISTINCT FROM a` or `trim(a FROM b)`.
            if self._last != "DISTINCT" and (level.clause or self._last in ("", "(")):
                level.clause, level.in_value = "tables", False
        elif word == "USING" and level.clause in ("INTO", "MERGE"):
            level.clause = "tables"
        elif word in _CLAUSES and (word != "REPLACE" or not self._last):
            level.clause = word
        if not self._names_read:
            self._heading.add(word)
        self.limited |= word in ("LIMIT", "FETCH", "TOP")
        self.batch |= word == "UNNEST" or (word == "ANY" and self._before_last != MASK)

    def _keyword_or_name(self) -> str:
        start = self._place
        while self._ahead(1) == "." and self._is_a_word(self._place + 2):
            self._place += 2
        self._place += 1
        parts, word = self._tokens[start : self._place : 2], self._words[start]
        if len(parts) == 1 and word in KEYWORDS:
            is_a_setting = not self._levels[-1].is_query and self._last in ("=", "BY")
            if is_a_setting or (word == "NULL" and self._last not in ("IS", "NOT")):
                return MASK
            self._follow_keyword(word)
            return parts[0].text
        is_known = self._is_a_name(parts)
        self._names_read += 1
        if not is_known:
            return MASK
        self._known.add(word)
        return ".".join(
            _RANDOM_PART.sub(MASK, text) if kind == "word" or _QUOTED_NAME.fullmatch(text) else MASK
            for kind, text, _ in parts
        )

    def _is_a_word(self, place: int) -> bool:
        return place < len(self._tokens) and self._tokens[place].kind in ("word", "name", "quoted")

    def _is_a_name(self, parts: list[Token]) -> bool:
        """Whether the word that was just read, with the others that dots join to it, is known to be no value."""
        level, is_qualified = self._levels[-1], len(parts) > 1
        if is_qualified and self._dialect in _READ_FILES and parts[-1].text.strip('"`').upper() in _FILE_ENDINGS:
            return False
        if not self._accepted:  # no value looks like an ORM's "table"."column"
            return self._verb in _QUERIES and is_qualified and all(part.kind != "word" for part in parts)
        if level.clause == "arguments":
            return parts[0].kind == "word" and "=" in (self._ahead(), self._ahead() == ":" and self._ahead(1))
        if not level.is_query:
            return self._is_the_subject()
        if self._dialect == OLD_SHAPE:  # it may have failed, because somebody left a value unquoted
            return not level.in_value or self._ahead() == "(" or parts[0].text.upper() in self._known
        if parts[0].kind == "quoted" and not is_qualified and self._dialect in _QUOTE_STRINGS:
            return self._only_a_name_fits()
        return True

    def _only_a_name_fits(self) -> bool:
        last, clause = self._last, self._levels[-1].clause
        if self._ahead() == "." or (clause == "columns" and last in ("(", ",")):
            return True
        if clause == "SET" and last in ("SET", ","):
            return self._ahead() == "="
        return last in ("AS", "JOIN", "INTO", "UPDATE") or (last, clause) == ("FROM", "tables")

    def _is_the_subject(self) -> bool:
        """The table in `DROP TABLE item`, or the setting in `SET search_path TO shop`."""
        if len(self._levels) > 1:
            return False
        if self._names_read:
            return self._names_read == 1 and self._last == "ON" and "INDEX" in self._heading
        if self._verb == "SET":
            return self._last in ("SET", "LOCAL", "SESSION", "GLOBAL", "VARIABLE") and self._ahead() in ("=", "TO")
        if self._before_last:
            return self._last in _OBJECTS and "USER" not in self._heading and "ROLE" not in self._heading
        return self._last in _NAME_THEIR_SUBJECT
