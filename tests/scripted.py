"""Servers that answer as TensorBoard does, with what a test tells them to."""

import json

from local_server import local_server
from werkzeug.wrappers import Response

SERIES = "/experiment/defaultExperimentId/data/plugin/timeseries"


def scripted(answers, seen=None):
    """A server with these of TensorBoard's routes. An answer may be a function of the request."""

    def handle(request):
        request.get_data()
        if seen is not None:
            seen.append(request)
        answer = answers.get(request.path)
        if answer is None:
            return Response(status=404)
        return Response(json.dumps(answer(request) if callable(answer) else answer))

    return local_server(handle)


def one_series(logdir, next_point, seen=None, **others):
    """A server whose loading the test controls."""
    answers = {
        "/data/plugins_listing": {"scalars": True},
        "/data/environment": {"data_location": str(logdir)},
        "/data/runs": ["train"],
        "/data/plugin/scalars/tags": {"train": ["loss"]},
        "/data/plugin/scalars/scalars": lambda _: [next_point()],
    }
    return scripted(answers | others, seen)
