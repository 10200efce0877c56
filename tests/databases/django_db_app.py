"""Django's ORM: asked by a function, by a coroutine, and by a line of a template of each kind."""

import asyncio
from pathlib import Path

import dbapi
from visitor import as_request

COUNT = 'SELECT COUNT(*) AS "__count" FROM "shop_book" WHERE "shop_book"."title" = ?'
QUERIES = {
    "GET /function": {(COUNT, "counted"): 2},
    "GET /coroutine": {(COUNT, "awaited"): 1},
    "GET /django": {(COUNT, "<template>"): 1},
    "GET /jinja": {(COUNT, "root"): 1},
}
MOVED = ("django", "_executemany")


def books():
    return Book.objects.filter(title=dbapi.SECRET)


def counted():
    return books().count(), books().count()  # asks


async def awaited():
    return await books().acount()  # asks


if __name__ == "__main__":
    import django
    import jinja2
    from django.conf import settings
    from django.db import connection, models
    from django.template import Context, Engine

    Path("shop.db").unlink(missing_ok=True)
    settings.configure(DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "shop.db"}})
    django.setup()

    class Book(models.Model):
        title = models.TextField()

        class Meta:
            app_label = "shop"

    with connection.schema_editor() as editor:
        editor.create_model(Book)
    asyncio.run(awaited())
    Path("django.html").write_text("Books\n\n{{ books.count }} # asks\n")
    Path("jinja.html").write_text("Books\n\n{{ books.count() }} # asks\n")
    page = Engine(dirs=["."]).get_template("django.html")
    other_page = jinja2.Environment(loader=jinja2.FileSystemLoader(Path.cwd())).get_template("jinja.html")
    as_request("/function", counted)
    as_request("/coroutine", lambda: asyncio.run(awaited()))
    as_request("/django", lambda: page.render(Context({"books": books()})))
    as_request("/jinja", lambda: other_page.render(books=books()))
