"""Replaces every function of every module with a spy, and then serves, queries, forks and ends.

Right answer: no spy is called on tbprof's behalf, and `leaf` has 4 calls.
"""
import builtins, sys, types
import _signal, gc, json, os, socket, time

write, get_frame, report = os.write, sys._getframe, set()
starts_with, SPIED = str.startswith, (types.FunctionType, types.BuiltinFunctionType)
STANDARD = (os.path.dirname(os.__file__), "<frozen ")
# These read the frame of their caller, which a spy would be.
LEFT_ALONE = {"globals", "locals", "vars", "dir", "eval", "exec", "__build_class__", "_getframe", "_getframemodulename"}


def spy(name, function):
    def call(*args, **keywords):
        frame = get_frame(1)
        path = frame.f_code.co_filename
        # A copy of a standard module that is not in sys.modules is tbprof's.
        is_copy = starts_with(path, STANDARD) and frame.f_builtins is not builtins.__dict__
        if ("/tbprof/agent/" in path or "/tbprof/recording/" in path or is_copy) and name not in report:
            report.add(name)
            write(1, f"{path}:{frame.f_lineno} called {name}\n".encode())
        return function(*args, **keywords)

    return call


class Stream:
    write = flush = staticmethod(spy("sys.stdout", lambda *args: 0))


for module in list(sys.modules.values()):
    if module.__name__ != "__main__" and "importlib" not in module.__name__:
        for name, value in list(vars(module).items()):
            if type(value) in SPIED and name not in LEFT_ALONE and not name.startswith("__"):
                setattr(module, name, spy(f"{module.__name__}.{name}", value))
for owner, name in [(json.JSONEncoder, "encode"), (socket.socket, "fileno"), (socket.socket, "getsockname")]:
    setattr(owner, name, spy(f"{owner.__name__}.{name}", getattr(owner, name)))
sys.stdout = Stream()

import asyncio, concurrent.futures, http.client, sqlite3, wsgiref.simple_server  # noqa: E402


def leaf():
    pass


def app(environ, start_response):
    leaf()
    sqlite3.connect(":memory:").execute("select 1 where 2 = 2").fetchall()
    start_response("200 OK", [("Content-Type", "text/plain")])
    return environ["wsgi.file_wrapper"](open(__file__, "rb"))


async def task():
    await asyncio.to_thread(leaf)


server = wsgiref.simple_server.make_server("127.0.0.1", 0, app)
server.RequestHandlerClass.log_message = lambda *args: None
time.sleep(0.3)  # for a heartbeat that finds a socket which nobody serves yet
with concurrent.futures.ThreadPoolExecutor() as pool:
    pool.submit(server.handle_request)
    client = http.client.HTTPConnection(*server.server_address)
    client.request("GET", "/item/7")
    client.getresponse().read()
asyncio.run(task())
gc.collect()
if os.fork() == 0:
    leaf()
    os._exit(0)
os.wait()
leaf()
write(1, b"done\n")
os.kill(os.getpid(), _signal.SIGTERM)
