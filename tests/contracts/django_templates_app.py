"""A Django template that includes another, one that is made from a string, and one that fails."""

import tempfile
from pathlib import Path

from visitor import as_request

UNITS = {"GET /page": 1, "GET /string": 1, "GET /failing": 1}
WORK = {"GET /page": 3, "GET /string": 1, "GET /failing": 0}
MOVED = ("django", "render_annotated")


def work():
    return "done"


def main(folder):
    import django
    from django.conf import settings
    from django.template import engines, loader

    Path(folder, "page.html").write_text("{% for letter in 'abc' %}\n{% include 'row.html' %}{% endfor %}")
    Path(folder, "row.html").write_text("<p>{{ letter }} {{ work }}")
    settings.configure(TEMPLATES=[{"BACKEND": "django.template.backends.django.DjangoTemplates", "DIRS": [folder]}])
    django.setup()

    def failing():
        try:
            return loader.render_to_string("page.html", {"work": lambda: 1 / 0})
        except ZeroDivisionError as error:
            return error

    as_request("/page", lambda: loader.render_to_string("page.html", {"work": work}))
    as_request("/string", lambda: engines["django"].from_string("{{ work }}").render({"work": work}))
    as_request("/failing", failing)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(scratch)
