"""A statement's shape holds no value, however the statement is written or broken."""

import random
import shutil
import sqlite3

import pytest
from support import ROOT

from tbprof.agent.integrations.statements.shaping import shape as shape_in_a_process
from tbprof.recording.load import load
from tbprof.recording.masking.sql.shapes import masked_again, shape_of
from tbprof.recording.masking.sql.tokens import ANY_SQL, DUCKDB, MOST_READ, MYSQL, POSTGRES, SQLITE, with_plain_values

EVERY = (SQLITE, POSTGRES, DUCKDB, MYSQL, ANY_SQL)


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
        ((MYSQL,), "select `t`.`a` # why\nfrom `t`", "select `t`.`a` from `t`"),
        ((MYSQL,), 'insert into t (a) value ("x"), ("y")', "insert into t (a) value (...)"),
        ((MYSQL,), "create user bob identified by password", "create user ? identified by ?"),
        (EVERY, "update t set a = null where b is not null", "update t set a = ? where b is not null"),
        (EVERY, "pragma main.cache_size=word", "pragma main.cache_size=?"),
        (EVERY, 'SET LOCAL app.tenant TO "acme"', "SET LOCAL app.tenant TO ?"),
        (EVERY, "create table if not exists t (a default word)", "create table if not exists t (? default ?)"),
        (EVERY, "create table t as select a from u", "create table t as select a from u"),
        (EVERY, "create index i on t (a)", "create index i on t (?)"),
        (EVERY, "explain query plan select a from t", "explain query plan select a from t"),
        (EVERY, "call refresh_totals(word)", "call refresh_totals(?)"),
        (EVERY, "begin; delete from t where a = 1; commit;", "begin; delete from t where a = ?; commit"),
        ((POSTGRES,), 'declare "c" cursor for select a from t', "declare ? cursor for select a from t"),
        ((POSTGRES,), 'select "Total Sales", 1 as "bob@example.com" from t', 'select "Total Sales", ? as ? from t'),
        ((DUCKDB,), "copy (select a from t) to word (format csv)", "copy (select a from t) to ? (format csv)"),
        ((DUCKDB,), 'from read_csv("x", header=true) join "y.csv" on a', "from read_csv(?, header=?) join ? on a"),
        ((DUCKDB,), "select extract(year from max(a)) from s.t", "select extract(year from max(a)) from s.t"),
        ((DUCKDB,), 'select * from "__duckdb_source_a91bcb9006d2_17"', 'select * from "__duckdb_source_?"'),
    ],
)
def test_shapes(dialects, text, shape):
    assert {shape_of(text, dialect).text for dialect in dialects} == {shape}


@pytest.mark.parametrize("dialect", EVERY)
@pytest.mark.parametrize(
    "text",
    [
        'SELECT "a"."id", COUNT("b"."id") AS "n" FROM "a" LEFT OUTER JOIN "b" ON ("a"."id" = "b"."a_id") GROUP BY ?',
        'INSERT INTO "shop_book" ("title", "order") VALUES (...) RETURNING "shop_book"."id"',
        'UPDATE "user" SET "order"=?, name=? WHERE "user".id = ?',
        'SELECT "user".id AS user_id, lower(item_1.name) FROM "user", item AS item_1 WHERE ? = item_1."order"',
        'DELETE FROM "a" WHERE "a"."id" IN (SELECT U0."id" FROM "b" U0 WHERE U0."name" IS NULL)',
    ],
)
def test_what_an_orm_writes_stays_readable(dialect, text):
    assert shape_of(text.replace("(...)", "(?, ?)"), dialect).text == masked_again(text) == text


def test_a_statement_that_failed_keeps_only_its_keywords_up_to_its_first_string():
    text = """select "alice", "t"."a" from t where a = p&ss!word and b = 'dogs' and cats' bones'"""
    assert shape_of(text, POSTGRES, failed=True).text == 'select ?, "t"."a" from ? where ? = ? and ? = ...'


def test_a_statement_that_fails_after_it_has_succeeded_stays_in_its_row():
    shapes = [shape_in_a_process("insert into once values (1)", SQLITE, failed).text for failed in (True, False, True)]
    assert shapes == ["insert into ? values (...)", *["insert into once values (...)"] * 2]


@pytest.mark.parametrize(
    "old, new",
    [
        ("pragma key=hush", "pragma key=?"),
        ('select * from read_csv("hush") join "hush.csv" on a', "select * from read_csv(?) join ? on a"),
        ("select a from t where a=hush hush and b = t.c", "select a from t where a=? ? and b = t.c"),
        ("select hush from t where a = ...", "select ? from ? where ? = ..."),
        ("hush text?.com", "? ?"),
        ('insert into t value ("hush")', "insert into t value (...)"),
        ("select a[...], tmp_? from t |> filter(?) |> limit(?)", None),
        ("read_csv(?) |> filter(?)", None),
        ("(other statements)", None),
    ],
)
def test_the_shapes_of_an_old_recording_are_masked_again(old, new):
    assert masked_again(old) == (new or old)


def test_an_old_recording_is_masked_as_it_is_loaded_and_keeps_its_figures(tmp_path):
    released = ROOT / "tests" / "data" / "format-2" / "wall"
    for path in shutil.copytree(released, tmp_path / "old").glob("*.jsonl"):
        path.write_text(path.read_text().replace('"select ?"', '"pragma key=hush"'))
    (query,) = load(released).queries
    assert load(tmp_path / "old").queries == [query._replace(statement="pragma key=?")]


def test_pages_of_a_batch_have_one_shape():
    def page(*values):
        return shape_of(";".join(f"update t set a={value}" for value in values), POSTGRES)

    assert page(1, " -2", "NULL") == page(*range(100)) == ("update t set a=?", True, False)
    assert page(*range(MOST_READ // 10))[:2] == ("update t set a=? ...", True)
    assert not page(1).batch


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
    if dialect not in (POSTGRES, DUCKDB):
        values.append('"{}"'.format(inner.replace('"', '""')))
    if dialect != SQLITE:
        values += [f"'{escaped}'", f"E'{escaped}'", f"N'{doubled}'", f"$a${inner}$a$", "7_777"]
    if dialect in (MYSQL, ANY_SQL):
        values += ['"{}"'.format(escaped.replace('"', '\\"')), "1 # Z\n", f"_utf8'{escaped}'", '"Z"']
    if dialect == ANY_SQL:
        values += [f"q'<{inner}>'", "1 // Z\n", "'''a' Z 'b'''", '"""a" Z "b"""', "@a/Z/Z"]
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


# Where each dialect takes a bare or double-quoted word for a value.
WORDS_AS_VALUES = {
    SQLITE: (
        "pragma key = {}",
        "pragma main.rekey({})",
        "attach {} as other key {}",
        "vacuum into {}",
        "create table u (a default {}, b text default {})",
        "alter table t add column d default {}",
        "create virtual table v using fts5(a, tokenize = {})",
        "create view w as select a from t where a = {}",
        "create trigger g before delete on t begin select 1; select raise(abort, {}); end",
    ),
    POSTGRES: (
        "set app.token = {}",
        "set local application_name to {}, {}",
        "set session authorization {}",
        "set role {}",
        "alter role {} set app.token to {}",
        "create user mapping for {} server s options (password {})",
        "create table u (a int) with (autovacuum_enabled = {})",
        "copy t from stdin with (null {})",
        "explain (format {}) select 1",
        "notify {}, {}",
    ),
    DUCKDB: (
        "create secret s (type http, bearer_token {})",
        "attach 'a.db' (encryption_key {})",
        "set variable v = {}",
        "set s3_secret_access_key = {}",
        "pragma add_parquet_key({}, {})",
        "call dbgen(suffix = {})",
        "copy t to {} (nullstr {})",
        "copy (from read_json({})) to {}",
        "select * from read_csv({}, nullstr = {}), glob({})",
        "from t join read_parquet([{}, {}]) on true, read_text({})",
        "create table u as select * from (from read_csv({}))",
        "delete from t using read_csv({})",
        "describe read_csv({})",
        "select * from {}.csv join {}.json.gz using (a)",
        "pivot read_csv({}) on a in ({}, {})",
        "select {{{}: 1}}",
    ),
    MYSQL: (
        "create user {}@{} identified by {}",
        "alter user if exists {} identified with plugin as {}",
        "set password for {} = password({})",
        "grant all on *.* to {} identified by {}",
        "set @a = {}, session sql_mode = {}",
        "change master to master_password = {}",
        "insert t value ({}, {}), ({}, {})",
        "load data infile {} into table t",
        "create table u (a int comment {}) connection = {}",
    ),
    ANY_SQL: (
        "exec sign_in {}, @password = {}",
        "select 1 exec sign_in {}",
        "create login {} with password = {}",
        "copy into t from {} credentials = (aws_secret_key = {})",
        "select * from s3({}, {}) settings token = {}",
    ),
}


@pytest.mark.parametrize("dialect", EVERY)
def test_no_word_that_is_a_value_is_left_in_a_command_or_in_a_statement_that_failed(dialect):
    draw = random.Random(22)
    for _ in range(600):
        failed = draw.random() < 0.3
        form = draw.choice(FORMS if failed else WORDS_AS_VALUES[dialect])
        form = draw.choice([str.upper, str.lower])(form).replace(" ", draw.choice([" ", "\n\t", " /* a */ "]))
        form = draw.choice(["", "select 1; "]) + form
        words = ["Z7", "aZ_7", '"Z7"', '"Z 7"', '"/Z/7.csv"', '"Z@7"', "Z7.Z7", "'Z7'", "7"]
        text = form.format(*(draw.choice(words) for _ in range(4)))
        assert "7" not in shape_of(text, dialect, failed).text, text


@pytest.mark.parametrize("dialect", EVERY)
def test_plain_values_leave_the_shape_as_it_was(dialect):
    draw, changed = random.Random(14), 0
    parts = [
        *"'''.,()-:?xeq ",
        " ",
        " ",
        "12",
        "345",
        "a1",
        "1e",
        " in ",
        " values ",
        "''",
        "%s",
        '"a"',
        '"',
        "`b`",
        "/",
        "@",
    ]
    parts += ["/* 1 */", "/*", "*/", "*", "-- ", "\n", "\r", "$1", "$", "'#'", "\\", "[", "]", "%(a)s"]
    for _ in range(3000):
        text = "select " + "".join(draw.choices(parts, k=draw.randrange(12)))
        changed += with_plain_values(text) != text
        assert shape_of(with_plain_values(text), dialect) == shape_of(text, dialect), text
    assert changed > 500
