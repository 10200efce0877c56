"""Events that are queued or not, async, generators, failing or cancelled, and a chat."""

import asyncio
import functools
import itertools
import sys
import time

import gradio as gr

clicks = itertools.count(1)


def work(seconds=0.01):
    time.sleep(seconds)


def run_model():
    work(2)
    return 42


def predict():
    return f"predicted {next(clicks)}: {run_model()}"


class Store:
    def look_up(self, key):
        work()
        return f"direct: {key}"


async def fetch():
    await asyncio.to_thread(work)
    return "async: fetched"


def tokens():
    for number in range(3):
        work()
        yield f"token {number}: sent"


async def endless():
    for _ in range(2000):  # until it is cancelled
        yield "endless: on"
        await asyncio.sleep(0.1)


def fail():
    work()
    raise gr.Error("failed: no such region", print_exception=False)


def reply(message, history):
    work()
    yield "thinking"
    work()
    yield f"reply: to {message}"


with gr.Blocks(analytics_enabled=False) as demo:
    text = gr.Markdown("loaded: empty")
    gr.Button("Go").click(predict, None, text)
    gr.Button("Direct").click(functools.partial(Store().look_up, "north"), None, text, queue=False)
    gr.Button("Async").click(fetch, None, text)
    gr.Button("Tokens").click(tokens, None, text)
    stream = gr.Button("Endless").click(endless, None, gr.Markdown())
    gr.Button("Cancel").click(lambda: "cancelled: now", None, text, cancels=stream, queue=False)
    gr.Button("Fail").click(fail)
    gr.ChatInterface(reply, analytics_enabled=False, textbox=gr.Textbox(placeholder="Ask", submit_btn=True))
demo.launch(server_name="127.0.0.1", server_port=int(sys.argv[1]), share=False, ssr_mode=False)
