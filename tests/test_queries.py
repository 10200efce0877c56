"""What a report makes of statements. test_databases.py has how they are counted."""

import re

import pytest
from support import CASES, PYTHON, profile_program, record

from tbprof.analysis.queries import brief

SHOP = CASES / "shop_queries.py"


def line_of(path, text):
    return next(number for number, line in enumerate(path.read_text().splitlines(), 1) if text in line)


def findings(report, route):
    return [finding for finding in report["findings"] if finding["route"] == route]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return record("wall", "--", PYTHON, SHOP, cwd=tmp_path_factory.mktemp("shop"))


@pytest.fixture(scope="module")
def report(shop):
    return shop.report()


def test_only_a_query_for_each_row_is_repeated(report):
    repeated = {row["route"]: row["function"] for row in report["findings"] if row["kind"] == "repeated-query"}
    assert repeated == {"GET /per-row": "books_of", "GET /few-slow": "few_slow"}


def test_the_finding_names_the_line_that_asks_and_not_the_helper(report):
    named = [row for row in findings(report, "GET /per-row") if row["function"] in ("books_of", "rows")]
    (finding,) = [row for row in named if row["kind"] in ("repeated-query", "wait")]
    assert finding["line"] == line_of(SHOP, "return rows(")
    assert finding["statement"] == "SELECT id FROM book WHERE author_id = ?"
    assert re.fullmatch(
        r"the same query 30 times a request, .* in all; SELECT id FROM book WHERE author_id = \?, from books_of; "
        r"via (app > )?per_row; Fetch the rows in one query, before the loop: p50 would be about .*",
        finding["text"],
    )


def test_one_slow_query_is_a_wait_that_shows_its_statement(report):
    (finding,) = [row for row in findings(report, "GET /slow") if row["kind"] == "wait"]
    assert (finding["function"], finding["line"]) == ("slow", line_of(SHOP, "nap(0.05)"))
    assert "waiting on a database in slow; SELECT nap(?) FROM book WHERE id = ?" in finding["text"]
    assert finding["seconds"] >= 0.09


def test_many_statements_that_are_slow_together_show_the_costliest(report):
    waits = [row for row in findings(report, "GET /various") if row["kind"] == "wait"]
    assert {row["function"] for row in waits} == {"various"}
    assert any("statements, the costliest in various; SELECT nap(?) AS " in row["text"] for row in waits)


def test_a_slow_query_does_not_hide_the_work_beside_it(shop):
    report = shop.report("--route=/slow-and-hot")
    assert ("hot", "slow_and_hot") in {(row["kind"], row["function"]) for row in report["findings"]}
    assert {row["route"] for row in report["queries"]} == {"GET /slow-and-hot"}


def test_the_figures_of_each_statement(report):
    figures = {
        (row["route"], row["statement"][:6]): (row["count"], row["units"], row["most_in_a_unit"], row["batches"])
        for row in report["queries"]
    }
    assert figures["GET /per-row", "SELECT"] == (60, 2, 30, 0)
    assert figures["GET /few-quick", "SELECT"] == (24, 2, 12, 0)
    assert figures["GET /batched", "SELECT"] == figures["GET /batched", "UPDATE"] == (60, 2, 30, 60)
    assert figures["GET /paged", "SELECT"] == (60, 2, 30, 60)
    assert figures[None, "INSERT"] == (1, None, None, 1)


def test_the_table(shop):
    table = shop.text("--route=/per-row").partition("\nStatements")[2].partition("\n\n")[0].splitlines()
    assert table[1].split() == ["total", "times", "most", "slowest"]
    assert re.fullmatch(r".* ms +60 +30 .* ms  SELECT id FROM book WHERE author_id = \?", table[2])
    assert table[3].strip() == f"GET /per-row, from books_of, shop_queries.py:{line_of(SHOP, 'return rows(')}"


def test_endless_shapes_take_bounded_room_and_are_still_counted(tmp_path):
    source = """
        import sqlite3
        from tbprof.middleware import WSGIMiddleware

        db = sqlite3.connect(":memory:")

        def app(environ, start_response):
            for number in range(1100):
                db.execute(f"SELECT 1 AS column_{environ['n']}_{number}")
            return []

        for n in range(6):
            WSGIMiddleware(app)({"PATH_INFO": "/", "n": n}, None)
    """
    report = profile_program("both", tmp_path, source).report()
    assert len(report["queries"]) == 5000
    assert sum(row["count"] for row in report["queries"]) == 6600
    assert not [row for row in report["findings"] if row["kind"] == "repeated-query"]


@pytest.mark.parametrize("mode", ["cpu", "both"])
def test_the_time_of_shaping_a_statement_is_not_the_programs(mode, tmp_path):
    """A long statement whose first word is wrong fails at once, and takes hundreds of times as long to shape."""
    source = """
        import sqlite3, time

        def ask(text):
            try:
                db.execute(text)
            except sqlite3.Error:
                pass

        db, text, began = sqlite3.connect(":memory:"), "wrong " + "a, " * 10_000, time.thread_time()
        ask(text)
        print("took", time.thread_time() - began)
    """
    run = profile_program(mode, tmp_path, source)
    (row,) = [row for row in run.report("--clock=cpu")["functions"] if row["name"] == "ask"]
    assert row["cumtime"] < float(re.search(r"took (\S+)", run.stdout)[1]) / 10


def test_a_long_statement_keeps_its_condition():
    columns = ", ".join(f'"shop_book"."column_{number}"' for number in range(9))
    statement = f'SELECT {columns} FROM "shop_book" WHERE "shop_book"."author_id" = ?'
    assert brief(statement, 60) == "SELECT ... FROM shop_book WHERE shop_book.author_id = ?"
    assert brief(statement, 50) == "SELECT ... FROM shop_book WHERE author_id = ?"
    assert brief(statement, 30) == "SELECT ... FROM shop_book W..."


@pytest.mark.heavy
def test_a_django_admin_that_asks_twice_for_each_row(tmp_path):
    program = CASES / "query_per_row.py"
    report = record("both", "--", PYTHON, program, cwd=tmp_path).report()
    (finding,) = [row for row in report["findings"] if row["kind"] == "repeated-query"]
    assert (finding["function"], finding["line"]) == ("BookAdmin.author_books", line_of(program, "book_set.count()"))
    assert finding["text"].count("100 times a request") == 2
    # Most of the cost is the ORM's.
    statements = [row for row in report["queries"] if row["function"] == finding["function"]]
    assert [row["count"] for row in statements] == [300, 300]
    assert finding["seconds"] > sum(row["seconds"] for row in statements)
