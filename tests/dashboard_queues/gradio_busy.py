"""`reply` has Gradio's default of one event at a time. `reply_to_all` is the same, mended."""

import os
import sys
import time

import gradio as gr

STEP = float(os.environ["STEP"])


def reply(question):
    time.sleep(STEP)
    return question.upper()


def reply_to_all(question):
    time.sleep(3 * STEP)
    return question.upper()


with gr.Blocks(analytics_enabled=False) as page:
    box = gr.Textbox()
    gr.Button().click(reply, box, box)
    gr.Button().click(reply_to_all, box, box, concurrency_limit=8)
    gr.Button().click(str.upper, box, box)  # for the client to warm the server up with
page.launch(server_name="127.0.0.1", server_port=int(sys.argv[1]), share=False, ssr_mode=False)
