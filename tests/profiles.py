"""Profiles whose every figure is known, and a real program whose every name is hostile."""

from tbprof.model import MAIN, REQUESTS, Function, Label, Process, Profile, Unit
from tbprof.recording.stack_tree import RecordedTree

MS = 1_000_000
HOSTILE = "</script><img src=x onerror=alert(1)>{{script}};\x1b[2J"
SHOWN = HOSTILE.replace("\x1b", "\\x1b")

# Serves one request, and gives the name to a route, a function, a file and each kind of marker.
HOSTILE_PROGRAM = f"""
    import asyncio, sys
    from tbprof import profiler
    from starlette.applications import Starlette
    from starlette.responses import Response
    from starlette.routing import Route

    NAME = {HOSTILE!r}

    def work():
        return sum(range(300_000))
    names = {{"co_qualname": NAME}} if sys.version_info >= (3, 11) else {{}}
    work.__code__ = work.__code__.replace(co_name=NAME, co_filename=NAME + ".py", **names)

    async def view(request):
        domain = profiler.Domain(NAME)
        with domain.new_task(NAME):
            work()
        domain.new_counter(NAME, 3)
        domain.new_marker(NAME).mark()
        return Response("ok")

    async def send(message):
        pass

    app = Starlette(routes=[Route("/" + NAME, view)])
    asyncio.run(app({{"type": "http", "method": "GET", "path": "/" + NAME, "headers": []}}, None, send))
"""


def function(name, line=1, file="app.py"):
    return Function(name, file, line, f"/srv/{file}")


def traced(stacks, requests=None):
    """A `both` profile.

    `stacks` has rows of a route or "", the stack as "outer;inner" or a list of functions, calls, and own milliseconds
    of cpu and of waiting. `requests` has each route's latencies in milliseconds.
    """
    numbers, places, costs, routes = {}, {}, [], list(dict.fromkeys(row[0] for row in stacks))
    for route, stack, calls, cpu, waiting in stacks:
        place = -1
        for frame in map(function, stack.split(";")) if isinstance(stack, str) else stack:
            node = (place, numbers.setdefault(frame, len(numbers)), routes.index(route), "main")
            place = places.setdefault(node, len(places))
        costs.append([place, calls, calls, round((cpu + waiting) * MS), round(waiting * MS), 0])
    tree = RecordedTree()
    tree.add_checkpoint({"nodes": list(places), "costs": costs, "running": [], "time": 0})
    process = Process(7, 1, "python app.py", profiled=True, complete=True, served=bool(requests))
    profile = Profile("both", ("wall", "cpu"), target="python app.py", source="run", processes=[process], exit_code=0)
    tree.add_to(
        profile, list(numbers), lambda role, tag: Label(7, role, REQUESTS if routes[tag] else MAIN, routes[tag])
    )
    now = 0
    for route, latencies in (requests or {}).items():
        for latency in latencies:
            profile.units.append(Unit(7, 1, "main", route, now, round(latency * MS), 200, 10))
            now += round(latency * MS)
    profile.elapsed = now or MS
    return profile


def shop():
    """180 ms of wall time, of which 140 are cpu."""
    return traced(
        [
            ("", "setup", 1, 10, 0),
            ("GET /cart", "handle", 2, 5, 0),
            ("GET /cart", "handle;price", 2, 15, 0),
            ("GET /cart", "handle;price;query", 6, 20, 40),
            ("GET /list", "handle", 3, 10, 0),
            ("GET /list", "handle;query", 3, 30, 0),
            ("GET /list", "handle;render", 3, 50, 0),
        ],
        {"GET /cart": [50, 30], "GET /list": [40, 20, 30]},
    )
