"""Five routes keep something of each of their 40 requests, in different ways.
Right answer: /leak and /journal grow with each request. /recent and /first are bounded, and level off.
/borrow keeps nothing."""
import collections, sys, time
import kit

SIZE = 400_000
leaked, recent, first, journal = [], collections.deque(maxlen=20), [], bytearray()

def leak():
    leaked.append(bytes(SIZE))

def keep_recent():
    # Only the whole heap can show that this is full, so it must dwarf the 1 MiB by which Python's own blocks grow.
    recent.append(bytes(5 * SIZE))

def keep_first():
    if len(first) < 15:
        first.append(bytes(SIZE))

def write_journal():
    journal.extend(bytes(SIZE))

def borrow():
    time.sleep(0.01)
    return len(bytes(SIZE))

VIEWS = {"/leak": leak, "/recent": keep_recent, "/first": keep_first, "/journal": write_journal, "/borrow": borrow}

def app(environ, start_response):
    VIEWS[environ["PATH_INFO"]]()
    start_response("200 OK", [])
    return [b"ok"]

kit.serve_wsgi(app, (sys.argv[1:] or list(VIEWS)) * 40)
