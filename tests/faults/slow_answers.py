"""FastAPI routes that are slow after the handler, or in what they await. With the argument `mended`, as advised."""

import asyncio
import contextlib
import io
import random

import fastapi
import httpx
import rig
from fastapi.responses import JSONResponse, Response, StreamingResponse

ROWS = [{"id": row, "tags": ["a", "b"], "at": {"x": row / 3, "y": row / 7}} for row in range(4000)]
IMAGE = random.Random(0).randbytes(400_000)
STORE, client = rig.peer(0.02), httpx.AsyncClient(trust_env=False)
app = fastapi.FastAPI()


def points():
    return {"rows": ROWS}  # encoded


def picture():
    return StreamingResponse(io.BytesIO(IMAGE))  # by lines


async def fetch_day(day):
    return (await client.get(f"{STORE}/{day}")).status_code


async def history():
    days = []
    for day in range(20):
        days += [await fetch_day(day)]  # in turn
    return days


async def history_together():
    return await asyncio.gather(*map(fetch_day, range(20)))


async def load_price():
    await asyncio.sleep(0.1)


async def load_stock():
    await asyncio.sleep(0.3)  # the longest


async def keep_alive():
    while True:
        await asyncio.sleep(0.12)


async def overview():
    beat = asyncio.ensure_future(keep_alive())
    await asyncio.gather(*(load_price() for _ in range(10)), load_stock())
    beat.cancel()
    with contextlib.suppress(asyncio.CancelledError):
        await beat


app.get("/points")((lambda: JSONResponse({"rows": ROWS})) if rig.MENDED else points)
app.get("/picture")((lambda: Response(IMAGE)) if rig.MENDED else picture)
app.get("/history")(history_together if rig.MENDED else history)
app.get("/together")(history_together)
app.get("/overview")(overview)
rig.serve_asgi(app, [(1, ["/together", "/points", "/picture", "/history", "/overview"] * 5)])
