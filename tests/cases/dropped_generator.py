"""A request returns from inside `async for`. asyncio closes the generator that it dropped, which frees a connection.

Right answer: prints "served 10, alive 0", as it does unprofiled.
"""

import asyncio
import gc
import inspect


async def rows(pool):
    async with pool:
        for row in range(10):
            yield row


async def first_row(pool):
    async for row in rows(pool):
        return row
    return None


async def main():
    pool = asyncio.Semaphore(3)
    return len([await asyncio.wait_for(first_row(pool), 20) for _ in range(10)])


served = asyncio.run(main())
gc.collect()
print(f"served {served}, alive {sum(map(inspect.iscoroutine, gc.get_objects()))}")
