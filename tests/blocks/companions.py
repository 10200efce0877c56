"""Budgets beside other plugins, and through test clients. Each test runs at its limit, and one query past it."""

import asyncio

import django
import flask
import pytest
import shop
from django.conf import settings
from django.http import HttpResponse
from django.test import TestCase
from django.urls import path
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route
from starlette.testclient import TestClient

settings.configure(
    ROOT_URLCONF=__name__,
    ALLOWED_HOSTS=["testserver"],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
    INSTALLED_APPS=["django.contrib.contenttypes"],
)
django.setup()

pytestmark = pytest.mark.tbprof(max_queries=3)
each_count = pytest.mark.parametrize("count", [3, pytest.param(4, id="fails")])


def with_the_orm(request, count):
    from django.contrib.contenttypes.models import ContentType

    return HttpResponse(sum(ContentType.objects.count() for _ in range(count)))


urlpatterns = [path("<int:count>", with_the_orm)]
flask_app = flask.Flask(__name__)
flask_app.add_url_rule("/<int:count>", "total", lambda count: str(shop.total(count)))
starlette_app = Starlette(
    routes=[Route("/{count:int}", lambda request: Response(str(shop.total(request.path_params["count"]))))]
)


@pytest.fixture(scope="module")
def running_client():
    with TestClient(starlette_app) as client:
        client.get("/9")
        yield client


@pytest.fixture(scope="module")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="module")
async def long_lived_runner():
    yield


@each_count
def test_flask(count):
    assert flask_app.test_client().get(f"/{count}").text == str(count)


@each_count
def test_starlette(count):
    assert TestClient(starlette_app).get(f"/{count}").text == str(count)


@each_count
def test_starlette_with_a_client_from_a_fixture(running_client, count):
    assert running_client.get(f"/{count}").text == str(count)


@each_count
def test_django(db, client, count):
    assert client.get(f"/{count}").status_code == 200


class TestDjango(TestCase):
    def test_passes(self):
        self.client.get("/3")

    async def test_async_fails(self):
        await self.async_client.get("/4")


@each_count
@pytest.mark.asyncio
async def test_pytest_asyncio(count):
    await asyncio.gather(*(asyncio.to_thread(shop.price, 1) for _ in range(count)))


@each_count
@pytest.mark.anyio
async def test_anyio(long_lived_runner, count):
    await asyncio.sleep(0)
    shop.total(count)


@each_count
def test_fake_files_and_a_frozen_clock(fs, count):
    import freezegun

    with freezegun.freeze_time("2020-01-01"):
        shop.total(count)
