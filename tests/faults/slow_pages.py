"""A Django site that serves every page from one pattern. With the argument `mended`, as advised."""

import sys
import tempfile
import time
import types
from pathlib import Path

import django
import rig
from django import db, shortcuts, urls
from django.conf import settings
from django.core.wsgi import get_wsgi_application

TEMPLATES = {
    "books.html": "<h1>Books</h1>\n{% for book in books %}\n{{ book.id }}\n{{ book.author.id }}\n{% endfor %}",
    "story.html": "<h1>Story</h1>\n{{ title }}\n{{ text|urlize }}\n",
    "plain.html": "<h1>Plain</h1>",
}

folder = tempfile.TemporaryDirectory()
for name, text in TEMPLATES.items():
    Path(folder.name, name).write_text(text)
sys.modules["shop"] = types.ModuleType("shop")
sys.modules["shop"].__path__ = [folder.name]
settings.configure(
    ALLOWED_HOSTS=["*"],
    ROOT_URLCONF=__name__,
    INSTALLED_APPS=["shop"],
    DEFAULT_AUTO_FIELD="django.db.models.AutoField",
    TEMPLATES=[{"BACKEND": "django.template.backends.django.DjangoTemplates", "DIRS": [folder.name]}],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": f"{folder.name}/shop.db"}},
)
django.setup()


class Author(db.models.Model):
    class Meta:
        app_label = "shop"


class Book(db.models.Model):
    author = db.models.ForeignKey(Author, db.models.CASCADE)

    class Meta:
        app_label = "shop"


def look_up_page(path):
    time.sleep(0.05 * path.startswith("plain"))
    return path.partition("/")[0]


def page(request, path):
    books = Book.objects.select_related("author") if rig.MENDED else Book.objects.all()
    context = {"books": books, "title": "A story", "text": " ".join(f"www.example.com/{n}" for n in range(1500))}
    return shortcuts.render(request, f"{look_up_page(path)}.html", context)


def counts(request):
    if rig.MENDED:
        found = [author.books for author in Author.objects.annotate(books=db.models.Count("book"))]
    else:
        found = [author.book_set.count() for author in Author.objects.all()]
    return django.http.JsonResponse(found, safe=False)


with db.connection.schema_editor() as editor:
    editor.create_model(Author)
    editor.create_model(Book)
Book.objects.bulk_create(Book(author=author) for author in Author.objects.bulk_create(Author() for _ in range(300)))
urlpatterns = [urls.path("counts", counts), urls.re_path(r"^((?:[\w-]+/)*)$", page)]
paths = [path for turn in "abcde" for path in ("/counts", "/books/", f"/story/{turn}/", f"/plain/{turn}/")]
rig.serve_wsgi(get_wsgi_application(), [(1, paths)])
