"""A suite with budgets, which tests/test_pytest_plugin.py runs. Those with "fails" in their names must."""

import asyncio
import unittest

import pytest
import shop

budget = pytest.mark.tbprof


@pytest.fixture
def stocked():
    shop.total(50)
    yield
    shop.total(50)


@budget(max_queries=3, max_calls={"shop:price": 3, shop.total: 1})
@pytest.mark.parametrize("token", ["s3cret", "other"])
def test_at_the_limit(stocked, token):
    shop.total(3)


@budget(max_queries=10)
def test_fails_by_queries():
    shop.total(11)


@budget(max_calls={"shop:price": 5})
def test_fails_by_calls():
    shop.total(5), shop.price(1)


@budget(max_calls={"shop:prise": 5})
def test_fails_by_a_typo():
    pass


@budget(max_querys=5)
def test_fails_by_an_unknown_limit():
    pass


@budget(max_queries="5")
def test_fails_by_a_bad_limit():
    pass


@budget
def test_fails_without_a_limit():
    pass


@budget(max_queries=0)
def test_fails_by_itself():
    assert shop.total(2) == 3


@budget(max_queries=0)
def test_skips():
    shop.total(1)
    pytest.skip()


@budget(max_queries=0)
@pytest.mark.xfail(strict=True)
def test_is_expected_to_exceed():
    shop.total(1)


@budget(max_queries=1, max_calls={"shop:total": 1})
class TestInherited:
    @budget(max_queries=2)
    def test_nearest_holds(self):
        shop.total(2)

    @budget(max_queries=2)
    def test_fails_by_the_outer_mark(self):
        shop.total(1), shop.total(1)


@budget(max_queries=2)
class Classic(unittest.TestCase):
    def setUp(self):
        shop.total(50)

    def test_without_set_up(self):
        shop.total(2)

    def test_fails_as_a_method(self):
        shop.total(3)


@budget(max_queries=2)
class ClassicAsync(unittest.IsolatedAsyncioTestCase):
    async def test_fails_in_a_task(self):
        await asyncio.to_thread(shop.total, 3)


def test_unmarked_loop():
    shop.total(20_000)
