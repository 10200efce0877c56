# %% A notebook to run cell by cell: one is slow, one awaits, and one fails.
import asyncio
import time


def work(seconds=0.01):
    time.sleep(seconds)


def load_sales():
    work(3)
    return 42


print("defined: both")
# %%
print(f"sales: {load_sales()}")
# %%
await asyncio.to_thread(work)  # noqa: F704
print("awaited: once")
# %%
work()
raise ValueError("no such region")
