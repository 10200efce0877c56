"""FastAPI, with routers inside routers inside a mount."""

import sys

from visitor import ask, talk

FILES, LIVE = "/v1/team/{team}/store/files/{rest:path}", "/v1/team/{team}/store/live"
UNITS = {f"GET {FILES}": 2, f"GET {LIVE}": 1, f"WS {LIVE}": 1, "GET /v1/team/{team}/store": 1}
WORK = {f"GET {FILES}": 2, f"WS {LIVE}": 1}
MOVED = ("fastapi", "_get_scope_effective_route_context")


def work():
    pass


def visit(url):
    paths = ["/v1/team/red/store/files/a/b", "/v1/team/store/store/files/c", "/v1/team/v1/store"]
    return talk(url, "/v1/team/red/store/live", "a") + ask(url, *paths)


def main(port):
    import fastapi
    import uvicorn

    app, version, team, store = fastapi.FastAPI(), fastapi.FastAPI(), fastapi.APIRouter(), fastapi.APIRouter()

    @store.get("/files/{rest:path}")
    def files(rest):
        work()
        return rest

    @store.get("")
    async def index():
        return "index"

    @store.websocket("/live")
    async def live(socket: fastapi.WebSocket):
        await socket.accept()
        async for text in socket.iter_text():
            work()
            await socket.send_text(text)

    team.include_router(store, prefix="/store")
    version.include_router(team, prefix="/team/{team}")
    app.mount("/v1", version)
    uvicorn.run(app, host="127.0.0.1", port=port)


if __name__ == "__main__":
    main(int(sys.argv[1]))
