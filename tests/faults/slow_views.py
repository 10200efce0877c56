"""Flask routes whose cause is hard to place. With the argument `mended`, as advised."""

import concurrent.futures
import copy
import gzip
import multiprocessing
import tempfile
import time
import urllib.request
from pathlib import Path

import flask
import rig
import sqlalchemy
from sqlalchemy import orm

BODY = b'{"a":1234567,"b":"xxxxxxxxxxxxxxxxxxxx"},' * 300_000
REGIONS = [{"ring": [[step / 7, step / 3] for step in range(60)]} for _ in range(300)]
TABLE = "<h1>Rows</h1>\n{% for row in range(40) %}\n{{ cells | sort | first }}\n{% endfor %}\n"

folder = tempfile.TemporaryDirectory()
Path(folder.name, "table.html").write_text(TABLE)
app = flask.Flask("shop", template_folder=folder.name)
engine = sqlalchemy.create_engine(f"sqlite:///{folder.name}/shop.db")
direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Base(orm.DeclarativeBase):
    id = orm.mapped_column(sqlalchemy.Integer, primary_key=True)


class Author(Base):
    __tablename__ = "author"


class Book(Base):
    __tablename__ = "book"
    author_id = orm.mapped_column(sqlalchemy.ForeignKey("author.id"))
    author = orm.relationship(Author)


@app.get("/books")
def books():
    asked = sqlalchemy.select(Book).options(*[orm.joinedload(Book.author)] * rig.MENDED)
    with orm.Session(engine) as session:
        return [book.author.id for book in session.scalars(asked)]  # for each row


@app.get("/export")
def export():
    return flask.Response(BODY)  # large


@app.get("/packed")
def packed():
    body = gzip.compress(BODY, 0)
    return flask.Response(body, headers={"Content-Encoding": "gzip"})


def fetch_rate(day):
    with direct.open(f"{RATES}/{day}") as answer:
        return answer.status


@app.get("/rates")
def rates():
    if rig.MENDED:
        with concurrent.futures.ThreadPoolExecutor(8) as threads:
            return list(threads.map(fetch_rate, range(8)))
    return [fetch_rate(day) for day in range(8)]


def simulate(seconds):
    for _ in rig.for_cpu_time(seconds):
        assert -1 not in rig.NUMBERS


def anneal(seconds):
    time.sleep(seconds)


@app.get("/forecast")
def forecast():
    return str(executor.submit(simulate, 0.1).result())


@app.get("/mapped")
def mapped():
    return pool.map(anneal, [0.1, 0.1])


def stopwatch(function, *args, **keywords):
    began = time.perf_counter()
    result = function(*args, **keywords)
    return result, time.perf_counter() - began


@app.get("/regions")
def regions():
    small = copy.deepcopy(REGIONS[:20])
    large = copy.deepcopy(REGIONS)  # the costlier call
    return str(len(small) + len(large))


@app.get("/timed")
def timed():
    return str(stopwatch(copy.deepcopy, REGIONS)[1])  # through a wrapper


@app.get("/table")
def table():
    return flask.render_template("table.html", cells=[str(cell * 7919 % 3001) for cell in range(3001)])


def locate(number):
    time.sleep(0.2 * (number % 10 == 0))


def authorise(number):
    time.sleep(0.3 * (number == 35))


@app.get("/item/<int:number>")
def item(number):
    authorise(number)
    locate(number)
    time.sleep(0.01)
    return "ok"


if __name__ == "__main__":
    RATES = rig.peer(0.03)
    Base.metadata.create_all(engine)
    with orm.Session(engine) as session, session.begin():
        session.add_all(Book(author=Author()) for _ in range(300))
    context = multiprocessing.get_context("fork")
    with concurrent.futures.ProcessPoolExecutor(1, context) as executor:
        executor.submit(int).result()
        with context.Pool(2) as pool:
            views = ["books", "export", "packed", "rates", "forecast", "mapped", "regions", "timed", "table"]
            rig.serve_wsgi(app, [(1, [f"/{view}" for view in views] * 5 + [f"/item/{n}" for n in range(1, 61)])])
