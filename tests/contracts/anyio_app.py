"""A sampler finds the route of a job on one of anyio's threads, where FastAPI runs its plain handlers."""

from kit import burn

UNITS, WORK = {"GET /job": 1}, {}
MOVED = ("anyio.to_thread", "run_sync")
MODES = ["sample"]


def in_worker():
    burn(0.3)
    return "done"


async def app(scope, receive, send):
    run_sync = getattr(anyio.to_thread, "run_sync", None) or anyio.to_thread.run_sync_moved
    print(await run_sync(in_worker))


def check(run):
    assert run.report("--route=/job").functions_named("in_worker")


if __name__ == "__main__":
    import anyio.to_thread

    from tbprof.middleware import ASGIMiddleware

    anyio.run(ASGIMiddleware(app), {"type": "http", "method": "GET", "path": "/job"}, None, None)
