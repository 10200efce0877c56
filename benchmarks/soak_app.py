"""The small server that soak.py stops. `python soak_app.py KIND PORT`, or `soak_app:wsgi` and `soak_app:asgi`."""

import os
import signal
import sys
import time


def work():
    return b"done"


def wsgi(environ, start_response):
    start_response("200 OK", [("Content-Length", "4")])
    return [work()]


async def asgi(scope, receive, send):
    await send({"type": "http.response.start", "status": 200, "headers": [(b"content-length", b"4")]})
    await send({"type": "http.response.body", "body": work()})


def plain(port):
    """A thread for each request. http.server's imports would cost more than all the rest of a stop."""
    import socketserver
    from wsgiref.handlers import SimpleHandler

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            while self.rfile.readline().strip():
                pass
            environ = {"REQUEST_METHOD": "GET", "PATH_INFO": "/work", "SERVER_PROTOCOL": "HTTP/1.0"}
            SimpleHandler(self.rfile, self.wfile, sys.stderr, environ).run(wsgi)

    socketserver.TCPServer.allow_reuse_address = True
    server = socketserver.ThreadingTCPServer(("127.0.0.1", port), Handler)
    server.daemon_threads = True
    server.serve_forever()


def large_save(port):
    """It drains for most of its grace period, and then has 10,000 functions to save."""
    source = "".join(f"def f{number}(): pass\nf{number}()\n" for number in range(100))
    for module in range(100):
        exec(compile(source, f"m{module}.py", "exec"), {})
    signal.signal(signal.SIGTERM, lambda *_: (time.sleep(0.9), sys.exit()))
    plain(port)


def slow_save(port):
    """Its save takes longer than its grace period, as on a slow disk. A save compares sys.path with an older copy."""

    class SlowPath(list):
        def __ne__(self, other):
            frame = sys._getframe()
            while frame and frame.f_code.co_name != "finish":
                frame = frame.f_back
            if frame:
                os.write(1, b"saving slowly\n")
                time.sleep(1.5)
            return False

    sys.path = SlowPath(sys.path)
    plain(port)


def small_reloader(port):
    """Works as Django's does, for a tenth of the cost: on a signal, subprocess.run kills the child outright."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    if "RELOADED" not in os.environ:
        import subprocess

        while subprocess.run(sys.orig_argv, env={**os.environ, "RELOADED": "1"}).returncode == 3:
            pass
        return
    import threading

    size = os.path.getsize(__file__)
    threading.Thread(target=plain, args=(port,), daemon=True).start()
    while os.path.getsize(__file__) == size:
        time.sleep(0.2)
    sys.exit(3)


def werkzeug_reloader(port):
    from werkzeug.serving import run_simple

    run_simple("127.0.0.1", port, wsgi, use_reloader=True, reloader_interval=0.2, reloader_type="stat", threaded=True)


def django_reloader(port):
    from django.conf import settings
    from django.core.management import execute_from_command_line

    settings.configure(SECRET_KEY="soak", ALLOWED_HOSTS=["127.0.0.1"], WSGI_APPLICATION="__main__.wsgi")
    execute_from_command_line([sys.argv[0], "runserver", "--skip-checks", f"127.0.0.1:{port}"])


if __name__ == "__main__":
    globals()[sys.argv[1]](int(sys.argv[2]))
