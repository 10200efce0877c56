"""A background job. Its user also waits for the request that starts it."""

import os
import sys
import time

import dash
import diskcache
import flask
from dash import Input, Output, html

STEP = float(os.environ["STEP"])

app = dash.Dash(__name__, background_callback_manager=dash.DiskcacheManager(diskcache.Cache("jobs")))
app.layout = html.Div(id="a")


@app.server.before_request
def check_login():
    if "cacheKey" not in flask.request.args:
        time.sleep(STEP)


@app.callback(Output("a", "title"), Input("a", "n_clicks"), background=True)
def long_job(clicks):
    time.sleep(4 * STEP)
    return "job done"


app.run(host="127.0.0.1", port=int(sys.argv[1]))
