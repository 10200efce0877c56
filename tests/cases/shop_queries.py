"""Routes that ask a database in different ways, twice each.
Right answer: `repeated-query` for /per-row (books_of, 30 times) and /few-slow (6 times), a `wait` with its statement
for /slow, /various and /slow-and-hot, which also keeps its `hot`, and no fault for the look-alikes."""
import sqlite3, time
from tbprof.middleware import WSGIMiddleware

db = sqlite3.connect(":memory:", isolation_level=None)
db.create_function("nap", 1, time.sleep)
db.execute("CREATE TABLE book (id INTEGER PRIMARY KEY, author_id)")
db.executemany("INSERT INTO book VALUES (?, ?)", [(n, n % 30) for n in range(3000)])

def rows(sql, *values):
    return db.execute(sql, values).fetchall()

def books_of(author):
    return rows("SELECT id FROM book WHERE author_id = ?", author)

def per_row():
    return [books_of(author) for author in range(30)]

def few_slow():
    for tile in range(6):
        db.execute(f"SELECT nap(0.012), {tile}").fetchall()

def slow():
    return db.execute("SELECT nap(0.05) FROM book WHERE id = 4").fetchall()

def slow_and_hot():
    db.execute("SELECT nap(0.1)").fetchall()
    end = time.thread_time() + 0.1
    while time.thread_time() < end:
        for _ in range(20000):
            pass

def various():
    for column in "abcdefgh":
        db.execute(f"SELECT nap(0.01) AS {column}").fetchall()

def few_quick():
    return [db.execute("SELECT id FROM book WHERE id = ?", [n]).fetchall() for n in range(12)]

def batched():
    for start in range(0, 3000, 100):
        db.execute(f"SELECT id FROM book WHERE id IN ({','.join('?' * 100)})", range(start, start + 100)).fetchall()
        db.executemany("UPDATE book SET author_id = author_id WHERE id = ?", [(start,), (start + 1,)])

def paged():
    for start in range(0, 3000, 100):
        list(db.execute("SELECT id FROM book WHERE id >= ? ORDER BY id LIMIT 100", [start]))

def dwarfed():
    for n in range(20):
        db.execute("SELECT 1")
    time.sleep(0.3)

def app(environ, start_response):
    globals()[environ["PATH_INFO"][1:].replace("-", "_")]()
    return []

FAULTS = ["/per-row", "/few-slow", "/slow", "/slow-and-hot", "/various"]
for path in [*FAULTS, "/few-quick", "/batched", "/paged", "/dwarfed"] * 2:
    WSGIMiddleware(app)({"PATH_INFO": path}, None)
