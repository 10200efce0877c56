"""The commands, flags and Python API of the first release keep working. Add to these lists; never take away."""

import click
import pytest
from support import profile_program

from tbprof import profiler
from tbprof.cli.main import tbprof

RECORDING = (
    "--out= --duration= --tour --replay= --repeat= --concurrency= --python= --bazel= --no-bazel --runfiles= "
    "--no-children --grace= --top= --idle --no-pager"
)
FILTERS = "--out= --route= --activity= --process= --thread= --clock=wall,cpu"
FLAGS = {
    "wall": RECORDING,
    "cpu": RECORDING,
    "demo": RECORDING,
    "both": f"{RECORDING} --clock=wall,cpu --no-builtins --max-stacks=",
    "sample": f"{RECORDING} --pid= --rate=",
    "lines": f"{RECORDING} --function=",
    "report": f"{FILTERS} --sort=ncalls,tottime,tottime-percall,cumtime,cumtime-percall --match= --callers= --callees= "
    "--top= --idle --no-pager --json --write",
    "view": "--out= --port= --no-browser",
    "export": f"{FILTERS} --format=pstats,speedscope,pprof,chrome,folded,callgrind -o= --output=",
    "diff": f"{FILTERS} --match= --top= --no-pager --json --html=",
    "compare": "--base= --head= --tour --replay= --rounds= --repeat= --fail-above= --json --markdown",
    "ops": "--logdir= --by= --run= --tag= --graph= --json",
    "shell": "",
}


@pytest.mark.parametrize("name", FLAGS)
def test_each_command_takes_its_flags(name):
    command = tbprof.get_command(click.Context(tbprof), name)
    options = {flag: option for option in command.params for flag in option.opts}
    for word in FLAGS[name].split():
        flag, takes_value, choices = word.partition("=")
        assert options[flag].is_flag != bool(takes_value), flag
        for choice in filter(None, choices.split(",")):
            assert options[flag].type.convert(choice, None, None) == choice


def test_the_profilers_names():
    classes = "Counter Domain Event Frame Marker Task"
    functions = "dump dump_profile dumps pause profiler_set_config profiler_set_state resume set_config set_state"
    assert all(callable(getattr(profiler, name)) for name in f"{classes} {functions}".split())


def test_both_middlewares_label_requests(tmp_path):
    source = """
        from tbprof.middleware import ASGIMiddleware, WSGIMiddleware

        def wsgi(environ, start_response):
            start_response("200 OK", [])
            return [b"one"]

        async def asgi(scope, receive, send):
            await send({"type": "http.response.start", "status": 200, "headers": []})
            await send({"type": "http.response.body", "body": b"two"})

        async def show(message):
            print(message.get("body", b"").decode(), end="")

        body = WSGIMiddleware(wsgi)({"REQUEST_METHOD": "GET", "PATH_INFO": "/one"}, lambda *_: None)
        print(b"".join(body).decode())
        getattr(body, "close", list)()
        next(ASGIMiddleware(asgi)({"type": "http", "method": "GET", "path": "/two"}, None, show).__await__(), None)
    """
    run = profile_program("wall", tmp_path, source)
    assert run.stdout.startswith("one\ntwo")
    assert run.report().route_counts() == {"GET /one": 1, "GET /two": 1}
