"""Django under a server that tbprof does not know, with more distinct paths than it keeps."""

import itertools
import string
import sys
from wsgiref.util import shift_path_info

from visitor import ask

SLUGS = ["".join(letters) + "-story" for letters in itertools.product(string.ascii_lowercase[6:21], repeat=2)]
ARCHIVE = "GET /blog/archive/<year>/feed.xml"
UNITS = {"GET /post/<slug:title>": 225, "GET /about": 1, ARCHIVE: 2, "GET /": 1, "GET /<id>/about": 1}
WORK = {"GET /post/<slug:title>": 225, "GET /about": 1, ARCHIVE: 2}
MOVED = ("django", "resolve_request")
MODES = ["wall", "both"]

urlpatterns = []


def work():
    pass


def visit(url):
    feeds = [f"/blog/archive/{year}/feed.xml" for year in (1999, 2024)]
    return ask(url, *(f"/post/{slug}" for slug in SLUGS), "/about", *feeds, "/", "/mounted/about")


def check(run):
    assert run.report("--route=GET /about").calls("view") == 1
    # Calls that began before Django had matched the path, also once the table of paths was full.
    assert run.report("--route=GET /post/<slug:title>").calls("WSGIHandler.__call__") == 225


def view(request, **parts):
    from django.http import HttpResponse

    work()
    return HttpResponse(str(parts))


def configure(*patterns):
    from django import urls
    from django.conf import settings

    settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=["*"])
    blog = [urls.re_path(r"^archive/(?P<year>(19|20)[0-9)]{2})/feed\.xml$", view)]
    urlpatterns.extend([urls.path("post/<slug:title>", view), urls.path("about", view), urls.path("", view), *patterns])
    urlpatterns.append(urls.re_path("^blog/", urls.include(blog)))


if __name__ == "__main__":
    import unknown_server
    from django.core.wsgi import get_wsgi_application

    configure()
    application = get_wsgi_application()

    def mounting(environ, start_response):
        if environ["PATH_INFO"].startswith("/mounted/"):
            shift_path_info(environ)
        return application(environ, start_response)

    unknown_server.serve(mounting, int(sys.argv[1]))
