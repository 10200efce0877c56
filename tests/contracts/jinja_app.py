"""A Jinja template that includes another, and one that is missing."""

import tempfile
from pathlib import Path

from visitor import as_request

UNITS = {"GET /page": 1, "GET /missing": 1}
WORK = {"GET /page": 3, "GET /missing": 0}
MOVED = ("jinja2", "_load_template")


def work(number):
    return number * 2


def main(folder):
    import jinja2

    Path(folder, "page.html").write_text("{% for number in range(3) %}\n{% include 'row.html' %}{% endfor %}")
    Path(folder, "row.html").write_text("<p>{{ work(number) }}")
    templates = jinja2.Environment(loader=jinja2.FileSystemLoader(folder))

    def missing():
        try:
            return templates.get_template("missing.html")
        except jinja2.TemplateNotFound as error:
            return error.name

    as_request("/page", lambda: templates.get_template("page.html").render(work=work))
    as_request("/missing", missing)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(scratch)
