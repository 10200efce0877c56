"""How callbacks are named, without any framework."""

import functools
import inspect
import pickle

import pytest

from tbprof.agent.work import callback_names, callbacks


def plain(value=None):
    return value


class Model:
    def predict(self):
        pass

    def __call__(self):
        pass

    def __getattr__(self, name):
        raise AssertionError("naming must run none of the program")


def bare_decorator(function):
    def wrapper(*args, **keywords):
        return function(*args, **keywords)

    return wrapper


def factory(helper):
    def update(value):
        return helper(value)

    return update


def circular():
    pass


circular.__wrapped__ = circular
nameless = lambda: None  # noqa: E731
packaged = eval(compile("lambda: None", "/shop/plots/__init__.py", "eval"))
NAMES = {
    "function": (plain, "plain"),
    "partial": (functools.partial(functools.partial(plain), 1), "plain"),
    "method": (Model().predict, "Model.predict"),
    "object": (Model(), "Model.__call__"),
    "cached": (functools.cache(plain), "plain"),
    "wraps": (functools.wraps(plain)(lambda: None), "plain"),
    "decorated without wraps": (bare_decorator(bare_decorator(plain)), "plain"),
    "closure": (factory(plain), "update"),
    "lambda": (nameless, f"<lambda> at test_callbacks.py:{nameless.__code__.co_firstlineno}"),
    "lambda of a package": (packaged, "<lambda> at plots/__init__.py:1"),
    "builtin": (print, None),
    "class": (Model, None),
    "none": (None, None),
    "circular": (circular, None),
}


@pytest.mark.every_python
@pytest.mark.parametrize("shape", NAMES)
def test_a_callback_is_named_after_the_programs_function(shape):
    callback, title = NAMES[shape]
    name = callback_names.name_of(callback)
    assert (name and name.text) == (title and f"callback {title}")


@pytest.mark.every_python
def test_a_watched_callback_passes_for_the_callback():
    watched = callbacks.watched(plain, callback_names.name_of(plain))
    assert watched is not plain
    assert plain in [watched] and plain in {watched} and watched in [plain]
    assert inspect.signature(watched) == inspect.signature(plain)
    assert pickle.loads(pickle.dumps(watched)) is plain
    assert callbacks.watched(watched, callback_names.name_of(watched)) is watched
