"""Django's ASGI handler, which runs a plain view on one of asgiref's threads."""

import asyncio
import sys

import django_app
from visitor import ask

UNITS = {"GET /post/<slug:title>": 2, "GET /later/<title>": 1}
WORK = {"GET /post/<slug:title>": 2, "GET /later/<title>": 2}
MOVED = django_app.MOVED


def visit(url):
    return ask(url, "/post/one", "/post/two", "/later/three")


async def later(request, title):
    django_app.work()
    await asyncio.sleep(0.01)
    return django_app.view(request)


if __name__ == "__main__":
    import unknown_server
    from django.core.asgi import get_asgi_application
    from django.urls import path

    django_app.configure(path("later/<title>", later))
    unknown_server.serve_asgi(get_asgi_application(), int(sys.argv[1]))
