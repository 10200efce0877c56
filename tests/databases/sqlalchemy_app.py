"""SQLAlchemy's ORM over five drivers, sync and async. Each statement passes two or three layers."""

import asyncio
from functools import partial

import dbapi
from visitor import as_request

SYNC = {"sqlite": "sqlite://", "psycopg2": "postgresql+psycopg2"}
ASYNC = {"aiosqlite": "sqlite+aiosqlite://", "asyncpg": "postgresql+asyncpg", "psycopg": "postgresql+psycopg"}
QUERIES = {f"GET /{name}": {("SELECT ? AS one", "ask" if name in SYNC else "ask_async"): 3} for name in SYNC | ASYNC}
IGNORED = "ROLLBACK"
MOVED = ("sqlalchemy", "do_execute_no_params")


def ask(engine):
    with Session(engine) as session:
        return [session.scalar(text("SELECT 1 AS one")) for _ in range(3)]  # asks


async def ask_async(engine):
    answers = []
    async with AsyncSession(engine) as session:
        for _ in range(3):
            answers.append(await session.scalar(text("SELECT 1 AS one")))  # asks
    return answers


async def connect(engine):
    await (await engine.connect()).close()


def address(start):
    return start if "sqlite" in start else dbapi.postgres().replace("postgresql", start)


if __name__ == "__main__":
    from sqlalchemy import create_engine, text
    from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
    from sqlalchemy.orm import Session

    for name, start in SYNC.items():
        engine = create_engine(address(start))
        engine.connect().close()
        as_request(f"/{name}", partial(ask, engine))
    run = asyncio.new_event_loop().run_until_complete
    for name, start in ASYNC.items():
        engine = create_async_engine(address(start))
        run(connect(engine))
        as_request(f"/{name}", partial(run, ask_async(engine)))
        run(engine.dispose())
