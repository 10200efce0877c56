"""A statement's shape holds no value, however the statement is written or broken."""

import random
import sqlite3

import pytest

from tbprof.agent.integrations.statements.shapes import (
    ANY_SQL,
    MOST_READ,
    POSTGRES,
    SQLITE,
    shape_of,
    with_plain_values,
)

EVERY = (SQLITE, POSTGRES, ANY_SQL)


@pytest.mark.parametrize(
    "dialects, text, shape",
    [
        (
            EVERY,
            "SELECT a1, t2.b\n  FROM t2 WHERE c = -1.5e-3 AND d>0xFF;",
            "SELECT a1, t2.b FROM t2 WHERE c = ? AND d>?",
        ),
        (EVERY, "select a - 1, 'it''s', x'00', true /* who */ -- why\nfrom t", "select a - ?, ?, ?, ? from t"),
        (EVERY, "select ?1, :a, @b, $2, %s, %(name)s, c::text", "select ?, ?, ?, ?, ?, ?, c::text"),
        (EVERY, "select 1 where (a, b) in ((1, 'x'), (2, ')'))", "select ? where (a, b) in (...)"),
        (EVERY, "select a in (select b from t where c in (1))", "select a in (select b from t where c in (...))"),
        (EVERY, 'insert into "t" ("a", "b") values (1, f(2)), (3, 4)', 'insert into "t" ("a", "b") values (...)'),
        (EVERY, 'update "t" set "a" = 1, "b" = "t"."c"', 'update "t" set "a" = ?, "b" = "t"."c"'),
        (EVERY, 'SAVEPOINT "s1403_x7"', "SAVEPOINT ?"),
        (EVERY, "drop table tmp_0123456789abcdef", "drop table tmp_?"),
        (EVERY, "select a from t where b = 'never ends", "select a from t where b = ..."),
        (EVERY, "select a /* never ends", "select a ..."),
        (EVERY, "select a /* nested /* or */ not */", "select a ..."),
        (EVERY, "select a from t where b = 'O'Brien'", "select a from t where b = ..."),
        (EVERY, "select a from t where b = 'the dogs' bone'", "select a from t where b = ..."),
        (
            (SQLITE, ANY_SQL),
            'select trim("x" from "y") from "t" where [a b] = "x"',
            'select trim(? from ?) from "t" where [a b] = ?',
        ),
        ((SQLITE,), r"select a like ? escape '\' from t", "select a like ? escape ? from t"),
        ((POSTGRES, ANY_SQL), r"select 'a\' or b = ' from t", "select ..."),
        ((POSTGRES,), r"""select E'a\'b', $$it's$$, $q$ $$ $q$, U&'x', "a" from t""", 'select ?, ?, ?, ?, "a" from t'),
        ((POSTGRES,), "select array[1, 2]::int[], $q$ never ends", "select array[...]::int[], ..."),
        ((ANY_SQL,), "select q'[it's]' from t", "select ..."),
        ((ANY_SQL,), "select `a` from t # why", "select `a` from t ..."),
    ],
)
def test_shapes(dialects, text, shape):
    assert {shape_of(text, dialect).text for dialect in dialects} == {shape}


def test_a_statement_that_failed_is_trusted_only_up_to_its_first_string():
    text = """select "alice" from t where b = 'dogs' and cats' bones'"""
    assert shape_of(text, POSTGRES, failed=True).text == "select ? from t where b = ..."


def test_lists_of_any_length_have_one_shape_and_long_ones_are_batches():
    def shapes(start, item, end):
        return [shape_of(start + ", ".join([item] * count) + end, POSTGRES) for count in (1, 2, 10, 3000)]

    keys, rows = shapes("select a from t where b in (", "%s", ")"), shapes("insert into t values ", "(1, 'a')", "")
    assert [len({shape.text for shape in group}) for group in (keys, rows)] == [1, 1]
    assert [shape.batch for shape in keys + rows] == [False, False, True, True, False, True, True, True]
    assert shape_of("select a from t where b = any(%s)", POSTGRES).batch


def test_a_huge_statement_has_a_short_shape():
    shape = shape_of("select " + "a, " * 1000 + f"b from t where c = '{'secret' * MOST_READ}'", SQLITE).text
    assert shape.endswith("b from t where c = ...")
    assert len(shape) < 2010


def secret_values(draw, dialect):
    """Each has 7 or Z, which nothing else in the statement has."""
    inner = "".join(draw.choices(["Z", "Z", " Z ", *"'\"`\\[](),;$#\n\ré", "--", "/*", "*/", "$$", "%s"], k=6))
    doubled = inner.replace("'", "''")
    escaped = inner.replace("\\", "\\\\").replace("'", "\\'")
    values = [f"'{doubled}'", "x'77'", "77", "-7.7e+7", ".7", "0x7f", f"1 /* {inner.replace('*', '')} */"]
    values.append("1 -- {}\n".format(inner.replace("\n", "").replace("\r", "")))
    if dialect != POSTGRES:
        values.append('"{}"'.format(inner.replace('"', '""')))
    if dialect != SQLITE:
        values += [f"'{escaped}'", f"E'{escaped}'", f"N'{doubled}'", f"$a${inner}$a$", "7_777"]
    if dialect == ANY_SQL:
        values += [f"q'<{inner}>'", '"{}"'.format(escaped.replace('"', '\\"')), "1 # Z\n", f"_utf8'{escaped}'"]
    return values


FORMS = (
    "select {}, a from t where b = {} or {} = c",
    "select a from t where b in ({}, {}) and c like {}",
    "insert into t (a, b) values ({}, 1), ({}, coalesce({}, 1))",
    "update t set a = {}, b = case when {} then {} end",
    "select a from t where b is distinct from {} order by {} limit 1; delete from t where {}",
)


@pytest.mark.parametrize("dialect", EVERY)
def test_no_value_is_left_in_any_statement_or_in_any_start_of_one(dialect):
    draw, database, whole = random.Random(14), sqlite3.connect(":memory:"), 0
    database.execute("create table t (a, b, c)")
    for _ in range(1500):
        form = draw.choice(FORMS)
        text = form.format(*(draw.choice(secret_values(draw, dialect)) for _ in range(3)))
        shape = shape_of(text, dialect).text
        whole += not shape.endswith(" ...")
        if dialect == SQLITE and form != FORMS[-1]:
            database.execute(text)  # it is real SQL
        for found in (shape, shape_of(text[: draw.randrange(len(text))], dialect, draw.random() < 0.5).text):
            assert not {"7", "Z"} & set(found), text
    database.close()
    assert whole > 300


@pytest.mark.parametrize("dialect", EVERY)
def test_plain_values_leave_the_shape_as_it_was(dialect):
    draw, changed = random.Random(14), 0
    parts = [*"'''.,()-:?xeq ", " ", " ", "12", "345", "a1", "1e", " in ", " values ", "''", "%s"]
    for _ in range(3000):
        text = "".join(draw.choices(parts, k=draw.randrange(12)))
        changed += with_plain_values(text) != text
        assert shape_of(with_plain_values(text), dialect) == shape_of(text, dialect), text
    assert changed > 500
