import sys
import time

import dash
from dash import Input, Output, html

app = dash.Dash(__name__)
app.layout = html.Div(id="a")


@app.callback(Output("a", "title"), Input("a", "n_clicks"))
def slow_table(clicks):
    time.sleep(0.1)
    return "done"


app.run(host="127.0.0.1", port=int(sys.argv[1]))
