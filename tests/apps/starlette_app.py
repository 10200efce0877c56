import asyncio

from starlette.applications import Starlette
from starlette.responses import PlainTextResponse, StreamingResponse
from starlette.routing import Mount, Route


def shared_work():
    pass


async def user(request):
    shared_work()
    await asyncio.sleep(0.02)
    shared_work()
    await asyncio.to_thread(shared_work)
    return PlainTextResponse("user")


def plain(request):
    shared_work()
    return PlainTextResponse("plain")


async def stream(request):
    async def chunks():
        for _ in range(2):
            await asyncio.sleep(0.002)
            shared_work()
            yield "chunk"

    return StreamingResponse(chunks())


async def broken(request):
    raise ValueError


app = Starlette(
    routes=[
        Mount("/user", routes=[Route("/{name}", user)]),
        Route("/plain", plain),
        Route("/stream", stream),
        Route("/broken", broken),
    ]
)
