"""Splits a statement into tokens, by the rules of its dialect.

Where the text could be read in two ways, so that a literal might pass for code, the tokens end there.
"""

from __future__ import annotations

import re
from functools import cache
from typing import NamedTuple

SQLITE, POSTGRES, DUCKDB, MYSQL = "sqlite", "postgresql", "duckdb", "mysql"
ANY_SQL = "any"  # of a database that we know nothing about
OLD_SHAPE = "old shape"  # what tbprof 0.1 stored: it has no strings or comments, and does not say its dialect

MOST_READ = 200_000

# A group's name, less its digit, is the token's kind. A "name" is in quotes that only a name can have, while "quoted"
# text may be a string. At a "doubt" the tokens end.
_NAME_IN_BRACKETS = r"(?P<name>\[[^\W\d][\w -]*\])"
_BACKTICKS = r"(?P<name2>(?:`[^`]*`)+(?!`))"
_DOUBLE_QUOTES = r'(?P<quoted>(?:"[^"]*")+(?!"))'
_DOUBLE_QUOTES_WITHOUT_ESCAPES = r'(?P<quoted>"[^"\\]*"(?!"))'
# A backslash before a quote may or may not escape it, depending on the server's settings.
_PLAIN_STRING = r"(?:'(?:[^'\\]|\\(?!'))*')+(?!')"
_POSTGRES = (
    r"(?P<space2>--[^\r\n]*)",
    rf"(?P<string>[eE]'(?:[^'\\]|\\.|'')*'(?!')|(?:[xXbBnN]|[uU]&)?{_PLAIN_STRING}"
    r"|(?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?P=tag))",
    _DOUBLE_QUOTES,
    r"(?P<doubt2>\$(?!\d)[^\s$]*\$)",
)
_DIALECTS = {
    SQLITE: (
        r"(?P<space2>--[^\n]*)",
        r"(?P<string>[xX]?(?:'[^']*')+(?!'))",
        _DOUBLE_QUOTES,
        _BACKTICKS,
        _NAME_IN_BRACKETS,
        r"(?P<doubt2>\[|\$\w*\$)",
    ),
    POSTGRES: _POSTGRES,
    DUCKDB: _POSTGRES,
    MYSQL: (
        r"(?P<space2>(?:--(?=\s)|#)[^\n]*)",
        rf"(?P<string>(?:[xXbBnN]|_\w+)?{_PLAIN_STRING})",
        _DOUBLE_QUOTES_WITHOUT_ESCAPES,
        _BACKTICKS,
        r"(?P<doubt2>--|/\*M?!|\$(?!\d)[^\s$]*\$)",  # the server runs a comment that begins with "!"
    ),
    ANY_SQL: (
        r"(?P<space2>--(?=\s)[^\n]*)",
        r"(?P<doubt2>--|#|//|/\*M?!|\$(?!\d)[^\s$]*\$|[nN]?[qQ]'|\w*''')",
        rf"(?P<string>(?:[xXbBnNeErR]|[uU]&|_\w+)?{_PLAIN_STRING})",
        r"(?P<value2>@[\w.~%]+(?:/(?!\*)[\w.~%=@-]*)+)",  # a path in one of Snowflake's stages
        _DOUBLE_QUOTES_WITHOUT_ESCAPES,
        _BACKTICKS,
        _NAME_IN_BRACKETS,
        r"(?P<doubt3>\[)",
    ),
    OLD_SHAPE: (_DOUBLE_QUOTES, _BACKTICKS, _NAME_IN_BRACKETS, r"(?P<word2>\w[\w$?]*)", r"(?P<doubt2>//)"),
}
_COMMON = (
    r"(?P<space>\s+|/\*(?:(?!/\*).)*?\*/)",  # some databases nest comments, and some do not
    r"(?P<value>\.?\d[\w.]*(?:(?<=[eE])[+-]\d\w*)?|\?\d*|%\([^()]*\)[sbt]|%[sbt]\b|[:@$]\w+|(?i:true|false)\b)",
    r"(?P<word>\w[\w$]*)",
    r"""(?P<doubt>['"`]|/\*)""",
    r"(?P<sign>::|.)",
)
_PLAIN_NAME = re.compile(r""""[^\W\d]\w*( [^\W\d]\w*)*"(?!")|`[^\W\d]\w*`(?!`)|%\(\w+\)s""")
_PLAIN_STRING_OR_COMMENT = re.compile(r"'[^'\\]*'|(?<![/*])/\*[^*/!]*\*/|(?<!-)-- [^\r\n]*(?![^\n])")
_NOT_PLAIN = re.compile(r"""["`\\#]|\[[^\W\d]\w*[ -]|\$(?!\d)|--|/[*/]|%\(|@[\w.~%]+/""")
_INTEGER = re.compile(r"(?<![\w$])[0-9]+(?![\w$])")


class Token(NamedTuple):
    kind: str
    text: str
    spaced: bool  # from the one before


def dialect_of(vendor: str) -> str:
    """From Django's or SQLAlchemy's name for a database."""
    return MYSQL if vendor == "mariadb" else vendor if vendor in _DIALECTS else ANY_SQL


@cache
def _pattern(dialect: str) -> re.Pattern[str]:
    return re.compile("|".join((*_DIALECTS[dialect], *_COMMON)), re.DOTALL)


def tokens_of(text: str, dialect: str, failed: bool) -> tuple[list[Token], bool]:
    """As many as can be trusted, and whether that is all of them."""
    tokens: list[Token] = []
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
        tokens.append(Token(kind, match[0], spaced))
        spaced = False
    return tokens, whole


def with_plain_values(text: str) -> str:
    """A text of the same shape, which many share that differ only in their values. Far quicker than shaping it."""
    if len(text) > MOST_READ or "'''" in text:
        return text
    plain = _PLAIN_STRING_OR_COMMENT.sub(lambda match: "'s'" if match[0][0] == "'" else " ", text)
    # Whatever else can hide a quote, or is read differently by some dialect, needs that dialect's rules.
    return text if _NOT_PLAIN.search(_PLAIN_NAME.sub("n", plain)) else _INTEGER.sub("0", plain)
